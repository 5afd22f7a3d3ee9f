-- Each function with its own cost, its share of the event, and the number of hosts that ran it.
WITH costs AS (
    SELECT event, dso, symbol, sum(period) AS cost, count(*) AS samples, count(DISTINCT host) AS hosts
    FROM samples GROUP BY event, dso, symbol
), shares AS (
    SELECT *, CAST(cost AS DOUBLE) / nullif(CAST(sum(cost) OVER (PARTITION BY event) AS DOUBLE), 0) AS part
    FROM costs
)
SELECT event, dso, symbol, cost, CAST(floor(1e4 * part + 5e-1) / 1e2 AS DECIMAL(5, 2)) AS cost_percent,
       samples, hosts
FROM shares
ORDER BY part DESC NULLS LAST, event, dso NULLS LAST, symbol NULLS LAST
