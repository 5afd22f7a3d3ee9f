-- Folded stacks: the event, the thread and the frames from the outside in, then the cost.
WITH stacks AS (
    SELECT event, comm, frames, sum(period) AS cost FROM samples GROUP BY event, comm, frames
)
SELECT replace(concat_ws(';', replace(event, ';', ':'), replace(comm, ';', ':'), frames), chr(10), ' ')
       || ' ' || CAST(cost AS STRING) AS line
FROM stacks
ORDER BY line
