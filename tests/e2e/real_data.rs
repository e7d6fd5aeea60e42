//! The examples on real data, against answers worked out without any of Weir's code. `tests/setup` fetches the data.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use crate::examples::{flights, flights_and_weather, last_results, wordcount};
use crate::probes::sorted;
use crate::support::{Folder, json};

const PARALLELISMS: [usize; 3] = [1, 2, 5];

pub fn data(name: &str) -> PathBuf {
    let caches = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let path = caches.unwrap_or_else(|| env::home_dir().unwrap().join(".cache")).join("weir-dev").join(name);
    assert!(path.is_file(), "{} is missing: run tests/setup", path.display());
    path
}

#[test]
fn a_dictionarys_word_counts_are_right_at_any_parallelism() {
    let dictionary = data("gcide/gcide.txt");
    // Its three bytes beyond ASCII are Windows-1252, and only the `ç` among them is a letter.
    let text = fs::read(&dictionary).unwrap().to_ascii_lowercase();
    let mut expected = BTreeMap::<String, i64>::new();
    for word in text.split(|byte| !matches!(byte, b'a'..=b'z' | 0xE7)).filter(|word| !word.is_empty()) {
        *expected.entry(word.iter().map(|&byte| char::from(byte)).collect()).or_default() += 1;
    }
    assert!(expected.values().sum::<i64>() > 5_000_000 && expected.contains_key("façade"));

    for parallelism in PARALLELISMS {
        let folder = Folder::new();
        let job = wordcount(&folder).var("TEXT", dictionary.display()).var("ENCODING", "windows-1252");
        job.var("EVERY", 100_000).parallelism(parallelism).run().succeeds();

        let results = last_results(&folder, "word");
        assert_eq!(results.len(), expected.len(), "at parallelism {parallelism}");
        for (word, &n) in &expected {
            assert_eq!(results.get(word), Some(&(n, json!({ "word": word, "n": n }))), "at parallelism {parallelism}");
        }
    }
}

#[test]
fn a_dictionary_that_is_not_utf8_is_refused_at_its_first_bad_line() {
    let (folder, dictionary) = (Folder::new(), data("gcide/gcide.txt"));
    let bad_line = fs::read(&dictionary).unwrap().split(|&byte| byte == b'\n').position(|line| !line.is_ascii());
    let job = wordcount(&folder).var("TEXT", dictionary.display()).var("EVERY", 100_000);
    job.run().exits(1, &[&format!("gcide.txt:{}", bad_line.unwrap() + 1), "encoding"]);
}

#[test]
fn delays_by_carrier_are_right_at_any_parallelism() {
    let file = data("nycflights13/flights.csv");
    let text = fs::read_to_string(&file).unwrap();
    let rows: Vec<Vec<_>> = text.lines().map(|line| line.split(',').collect()).collect();
    let [carrier, departure, delay] =
        ["carrier", "dep_time", "arr_delay"].map(|name| rows[0].iter().position(|head| *head == name).unwrap());
    let mut delays = BTreeMap::<_, Vec<Option<i64>>>::new();
    for row in rows[1..].iter().filter(|row| row[departure] != "NA") {
        delays.entry(row[carrier].to_owned()).or_default().push(row[delay].parse().ok());
    }
    assert_eq!((rows.len() - 1, delays.len()), (336_776, 16));

    for parallelism in PARALLELISMS {
        let folder = Folder::new();
        flights(&folder).var("FLIGHTS", file.display()).parallelism(parallelism).run().succeeds();

        let mut results = last_results(&folder, "carrier");
        assert!(results.keys().eq(delays.keys()), "at parallelism {parallelism}");
        for (carrier, delays) in &delays {
            let known: Vec<i64> = delays.iter().flatten().copied().collect();
            let (count, mut last) = results.remove(carrier).unwrap();
            let mean = last.as_object_mut().unwrap().remove("mean_delay").unwrap().as_f64().unwrap();
            let expected = json!({
                "carrier": carrier,
                "flights": delays.len(),
                "arrived": known.len(),
                "late": known.iter().filter(|&&delay| delay >= 15).count(),
                "worst_delay": known.iter().max(),
            });
            assert_eq!((count as usize, last), (delays.len(), expected), "at parallelism {parallelism}");
            assert!((mean - known.iter().sum::<i64>() as f64 / known.len() as f64).abs() < 1e-9, "{carrier}: {mean}");
        }
    }
}

const DELAYS_AND_WEATHER: &str = "
    WITH hourly AS (
        SELECT origin, time_hour, count(*) AS flights, avg(dep_delay) AS mean_delay, max(dep_delay) AS worst_delay
        FROM read_csv($1, nullstr = 'NA', types = { time_hour: varchar }) GROUP BY ALL)
    SELECT origin, time_hour AS hour, flights, mean_delay, worst_delay, wind_speed, precip, visib
    FROM hourly JOIN read_csv($2, nullstr = 'NA', types = { time_hour: varchar }, sample_size = -1)
    USING (origin, time_hour)";

/// The rows that DuckDB gives for a query whose parameters are these files.
fn duckdb(query: &str, files: [&PathBuf; 2]) -> Vec<Value> {
    let script = "import duckdb, sys\nfor (row,) in duckdb.execute(sys.argv[1], sys.argv[2:]).fetchall(): print(row)";
    let query = format!("SELECT to_json(answer) FROM ({query}) AS answer");
    let run = Command::new(data("venv/bin/python")).args(["-c", script, &query]).args(files).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    String::from_utf8(run.stdout).unwrap().lines().map(json).collect()
}

/// Sorted, and with fractions rounded, since two programs may differ in a mean's last bit.
fn comparable(records: impl IntoIterator<Item = Value>) -> Vec<String> {
    let rounded = |mut record: Value| {
        let fractions = record.as_object_mut().unwrap().values_mut().filter(|value| value.is_f64());
        fractions.for_each(|value| *value = format!("{:.9}", value.as_f64().unwrap()).into());
        record.to_string()
    };
    sorted(records.into_iter().map(rounded).collect())
}

#[test]
fn hourly_delays_joined_to_the_weather_equal_duckdbs_from_one_file_or_twelve() {
    let (year, weather) = (data("nycflights13/flights.csv"), data("nycflights13/nycflights13/data/weather.csv"));
    let expected = comparable(duckdb(DELAYS_AND_WEATHER, [&year, &weather]));
    assert!(expected.len() > 19_000);

    let (folder, text) = (Folder::new(), fs::read_to_string(&year).unwrap());
    for month in 1..=12 {
        let start = format!("2013,{month},");
        let lines = text.split_inclusive('\n').filter(|line| line.starts_with("year") || line.starts_with(&start));
        folder.write(&format!("months/{month}.csv"), String::from_iter(lines));
    }
    for (flights, disorder, parallelism) in [(year, "365d", 3), (folder.path("months"), "1d", 2)] {
        let job = flights_and_weather(&folder).var("FLIGHTS", flights.display()).var("WEATHER", weather.display());
        let run = job.var("DISORDER", disorder).parallelism(parallelism).run().succeeds();
        assert!(!run.stderr.contains("late"), "{}", run.stderr);
        let joined = comparable(folder.records("out"));
        let difference = joined.iter().zip(&expected).find(|(ours, theirs)| ours != theirs);
        assert_eq!((joined.len(), difference), (expected.len(), None), "from {}", flights.display());
    }
}
