-- The second branch gives files of the first format, which have no labels, that column.
CREATE OR REPLACE TEMPORARY VIEW fleet AS
SELECT @DATE@ AS date, host, labels, time, event, period, pid, tid, comm, mode,
       dso, build_id, symbol, source_file, source_line, stack,
       array_to_string(list_transform(list_reverse(stack), lambda name: replace(name, ';', ':')), ';') AS frames
FROM (
    SELECT * FROM read_parquet('@FOLDER@/**/*.parquet', union_by_name = true, @OPTIONS@)
    UNION ALL BY NAME
    SELECT CAST(NULL AS MAP(VARCHAR, VARCHAR)) AS labels WHERE false
);
