-- Each function with its share on both sides, the largest change first. A change of less than three
-- standard errors of sampling is within noise. If a side has no samples, nothing is known.
WITH sides AS (
    SELECT event, dso, symbol, period AS cost_1, 0 AS cost_2, 1 AS count_1, 0 AS count_2 FROM samples_before
    UNION ALL
    SELECT event, dso, symbol, 0, period, 0, 1 FROM samples_after
), costs AS (
    SELECT event, dso, symbol, sum(cost_1) AS before_cost, sum(cost_2) AS after_cost,
           sum(count_1) AS count_1, sum(count_2) AS count_2
    FROM sides GROUP BY event, dso, symbol
), shares AS (
    SELECT event, dso, symbol, before_cost, after_cost,
           CAST(before_cost AS DOUBLE) / nullif(CAST(sum(before_cost) OVER of_event AS DOUBLE), 0) AS part_1,
           CAST(after_cost AS DOUBLE) / nullif(CAST(sum(after_cost) OVER of_event AS DOUBLE), 0) AS part_2,
           nullif(CAST(sum(count_1) OVER of_event AS DOUBLE), 0) AS n_1,
           nullif(CAST(sum(count_2) OVER of_event AS DOUBLE), 0) AS n_2
    FROM costs WINDOW of_event AS (PARTITION BY event)
), changes AS (
    SELECT *, part_2 - part_1 AS rise, (part_1 * n_1 + part_2 * n_2) / (n_1 + n_2) AS pooled FROM shares
)
SELECT event, dso, symbol, before_cost, after_cost,
       CAST(floor(1e4 * part_1 + 5e-1) / 1e2 AS DECIMAL(5, 2)) AS before_percent,
       CAST(floor(1e4 * part_2 + 5e-1) / 1e2 AS DECIMAL(5, 2)) AS after_percent,
       CASE WHEN rise IS NULL THEN 'unknown'
            WHEN rise * rise <= 9 * pooled * (1 - pooled) * (1e0 / n_1 + 1e0 / n_2) THEN 'within-noise'
            WHEN rise > 0 THEN 'higher'
            ELSE 'lower' END AS verdict
FROM changes
ORDER BY abs(rise) DESC NULLS LAST, event, dso NULLS LAST, symbol NULLS LAST
