//! The queries are the same text in both engines. Only the view that opens the files differs.

use std::path::Path;

/// An SQL engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// DuckDB 1.3 or later.
    DuckDb,
    /// Apache Spark 4.
    Spark,
}

/// A question about a fleet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query<'a> {
    /// The costliest functions.
    Functions,
    /// The functions whose share has changed most between two sets of samples.
    Regression {
        /// An SQL condition.
        before: &'a str,
        /// Likewise.
        after: &'a str,
    },
    /// Folded stacks.
    Flame,
}

/// The statements that answer `query` for the samples in `folder` that meet `condition`.
pub fn script(
    engine: Engine,
    folder: &str,
    query: Query,
    condition: Option<&str>,
    limit: Option<u32>,
) -> String {
    let view = |name: &str, from: &str, condition: &str| {
        format!(
            "CREATE OR REPLACE TEMPORARY VIEW {name} AS SELECT * FROM {from} WHERE {condition};\n"
        )
    };
    let mut script = open_files(engine, folder.trim_end_matches('/'), !has_loose_files(folder));
    script += &view("samples", "fleet", condition.unwrap_or("true"));
    let text = match query {
        Query::Functions => include_str!("sql/functions.sql"),
        Query::Flame => include_str!("sql/flame.sql"),
        Query::Regression { before, after } => {
            script += &view("samples_before", "samples", before);
            script += &view("samples_after", "samples", after);
            include_str!("sql/regression.sql")
        }
    };
    let limit = limit.map(|rows| format!("\nLIMIT {rows}")).unwrap_or_default();
    format!("{script}\n{}{limit};\n", text.trim_end())
}

/// Files from `report --format parquet` that are in no partition.
fn has_loose_files(folder: &str) -> bool {
    let mut entries = Path::new(folder).read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.path().extension().is_some_and(|it| it == "parquet"))
}

/// Defines the view `fleet`. Without partitions, the date is that of each sample.
fn open_files(engine: Engine, folder: &str, is_partitioned: bool) -> String {
    let (template, folder) = match engine {
        Engine::DuckDb => (include_str!("sql/duckdb.sql"), folder.replace('\'', "''")),
        // spark-sql would take `${` for a variable, even in a string.
        Engine::Spark => (
            include_str!("sql/spark.sql"),
            folder.replace('\\', r"\\").replace('\'', r"\'").replace("${", r"\u0024{"),
        ),
    };
    let (options, date) = match (engine, is_partitioned) {
        (Engine::DuckDb, true) => {
            ("hive_partitioning = true, hive_types = {'date': 'DATE', 'host': 'VARCHAR'}", "date")
        }
        (Engine::DuckDb, false) => {
            ("hive_partitioning = false", "CAST(make_timestamp(epoch_us(time)) AS DATE)")
        }
        (Engine::Spark, true) => ("recursiveFileLookup 'false'", "date"),
        (Engine::Spark, false) => (
            "recursiveFileLookup 'true'",
            "date_from_unix_date(CAST(floor(unix_seconds(`time`) / 86400) AS INT))",
        ),
    };
    template.replace("@OPTIONS@", options).replace("@DATE@", date).replace("@FOLDER@", &folder)
}
