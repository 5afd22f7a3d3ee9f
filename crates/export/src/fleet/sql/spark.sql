-- With the columns declared, files of the first format read as having no labels.
CREATE OR REPLACE TEMPORARY VIEW fleet_files (
    labels MAP<STRING, STRING>, `time` TIMESTAMP, event STRING, period DECIMAL(20, 0),
    pid DECIMAL(20, 0), tid DECIMAL(20, 0), comm STRING, mode STRING, dso STRING, build_id STRING,
    symbol STRING, source_file STRING, source_line DECIMAL(20, 0), stack ARRAY<STRING>,
    date DATE, host STRING
) USING parquet OPTIONS (path '@FOLDER@', pathGlobFilter '*.parquet', @OPTIONS@);
CREATE OR REPLACE TEMPORARY VIEW fleet AS
SELECT @DATE@ AS date, host, labels, `time`, event, period, pid, tid, comm, mode,
       dso, build_id, symbol, source_file, source_line, stack,
       array_join(transform(reverse(stack), name -> replace(name, ';', ':')), ';') AS frames
FROM fleet_files;
