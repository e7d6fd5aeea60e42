//! A wrong job gets one plain message, before anything is written.

use std::process::Command;

use super::database::{Database, Kind, PASSWORD};
use super::on_both;
use crate::support::{Folder, Weir, listen};

fn job(url: &str, sink: &str) -> Folder {
    let source = "{ type: file, path: in.jsonl, schema: { id: int64, name: string } }";
    let job = format!("steps:\n- source: {source}\n- sink: {{ type: sql, url: '{url}', {sink} }}\n");
    Folder::new().with("job.yaml", job).with("in.jsonl", "{\"id\":1,\"name\":\"ann\"}\n")
}

#[track_caller]
fn assert_refused(call: Weir, texts: &[&str]) {
    let run = call.run();
    let stderr = &run.stderr;
    assert!(matches!(run.status, Some(1 | 2)) && stderr.matches("error:").count() == 1, "{texts:?}: {stderr}");
    assert!(texts.iter().all(|text| stderr.contains(text)), "{texts:?}: {stderr}");
    assert!(!stderr.contains("sesame") && !run.stdout.contains("sesame"), "{stderr}");
}

#[track_caller]
fn assert_both_refuse(url: &str, sink: &str, texts: &[&str]) {
    let folder = job(url, sink);
    assert_refused(folder.weir(["check", "--connect", "job.yaml"]), texts);
    assert_refused(folder.life(), texts);
}

#[test]
fn wrong_options_are_refused_at_their_line() {
    let url = "postgres://weir:sesame@127.0.0.1/shop";
    let cases = [
        (url, "key: id", "either `table` or `statement`"),
        (url, "table: t, statement: SELECT 1", "either `table` or `statement`"),
        (url, "table: a.b.c", "a table's name"),
        (url, "table: t, key: nmae", "did you mean `name`"),
        (url, "table: t, key: []", "a field or several"),
        (url, "statement: 'DELETE FROM t WHERE id = :di'", "no field `di`"),
        (url, "statement: TRUNCATE t", "not one that changes rows"),
        ("oracle://weir:sesame@127.0.0.1/shop", "table: t", "must start with"),
        ("postgres://weir:12/sesame@127.0.0.1/shop", "table: t", "%2F"),
        ("postgres://weir:12?sesame@127.0.0.1/shop", "table: t", "%3F"),
        ("mysql://weir:sesame#@127.0.0.1/shop", "table: t", "%23"),
        ("mysql://weir@127.0.0.1/shop?password=open&sesame", "table: t", "%26"),
        ("postgres:///shop?user=weir", "table: t", "names no host"),
        ("postgres://127.0.0.1/shop", "table: t", "names no user"),
        ("mysql://weir:sesame@127.0.0.1", "table: t", "names no database"),
        ("mysql://weir:sesame@127.0.0.1/shop?sslmdoe=require", "table: t", "unknown parameter `sslmdoe`"),
    ];
    for (url, sink, why) in cases {
        assert_refused(job(url, sink).weir(["check", "job.yaml"]), &[why, "job.yaml:3"]);
    }
}

#[test]
fn a_wrong_address_password_or_database_is_named() {
    on_both(|database| {
        let (url, pick) = (database.url(), |postgres, mariadb| database.kind.pick(postgres, mariadb));
        let place = format!("127.0.0.1:{}", database.port());
        let denied = pick("password authentication failed", "Access denied");
        assert_both_refuse(&url.replace(PASSWORD, "shut-sesame"), "table: t", &[&place, denied]);
        assert_both_refuse(&format!("{url}x"), "table: t", &[&format!("{}x", database.name), "check the `url`"]);
        assert_both_refuse(&format!("{url}?sslmode=require"), "table: t", &["does not support TLS"]);
        assert_both_refuse(&format!("{url}?sslrootcert=ca.pem"), "table: t", &["cannot read", "ca.pem"]);
        if database.kind == Kind::MariaDb {
            assert_both_refuse(&url.replace("mariadb:", "postgres:"), "table: t", &["that PostgreSQL listens there"]);
        }
        let closed = listen().1;
        assert_both_refuse(&url.replace(&place, &closed), "table: t", &[&closed, "Connection refused"]);
    });
}

#[test]
fn a_server_that_never_answers_is_given_up() {
    let (_listener, address) = listen();
    let folder = job(&format!("mysql://weir:sesame@{address}/shop"), "table: t");
    assert_refused(folder.weir(["check", "--connect", "job.yaml"]), &[&address, "does not answer"]);
}

#[test]
fn a_table_that_cannot_take_the_records_is_named() {
    on_both(|database| {
        database.query(
            "CREATE TABLE t (id int, name varchar(9), UNIQUE (id, name)); CREATE TABLE narrow (id int, names text);
            CREATE TABLE wide (id int, name text, age int NOT NULL); CREATE TABLE dated (id date, name text);
            CREATE TABLE made (n int, id int GENERATED ALWAYS AS (n + 1) STORED, name text)",
        );
        let cases: [(&str, &[&str]); 9] = [
            ("table: nowhere", &["no table `nowhere`"]),
            ("table: narrow", &["no column for the field `name`", "did you mean `names`"]),
            ("table: wide", &["needs its column `age`"]),
            ("table: dated", &["`id: int64` cannot go into `dated`", "is date"]),
            ("table: made", &["`id` is generated"]),
            ("table: t, key: id", &["no unique index on exactly the `key` (id)"]),
            ("table: t, progress_table: narrow", &["progress table `narrow`", "records"]),
            ("statement: 'DELETE FROM t WHERE age = :id'", &["`statement` cannot run", "age"]),
            ("statement: 'DELETE FORM t'", &["`statement` cannot run", "syntax"]),
        ];
        cases.into_iter().for_each(|(sink, texts)| assert_both_refuse(&database.url(), sink, texts));
        if database.kind == Kind::MariaDb {
            database.query("CREATE TABLE old (id int, name text) ENGINE = MyISAM");
            assert_both_refuse(&database.url(), "table: old", &["MyISAM", "InnoDB"]);
        }
        job(&database.url(), "table: t, key: [name, id]").weir(["check", "--connect", "job.yaml"]).run().succeeds();
        let made = "SELECT count(*) FROM information_schema.tables WHERE table_name = 'weir_progress'";
        let here = database.kind.pick("", "AND table_schema = DATABASE()");
        assert_eq!(database.query(&format!("{made} {here}; SELECT count(*) FROM t")), ["0", "0"]);
    });
}

#[test]
fn a_missing_right_is_named() {
    on_both(|database| {
        let user = format!("guest_{}", database.name);
        let create = format!("CREATE USER {user} {} '{PASSWORD}'", database.kind.pick("PASSWORD", "IDENTIFIED BY"));
        database
            .query(&format!("{create}; CREATE TABLE t (id int PRIMARY KEY, name text); GRANT INSERT ON t TO {user}"));
        let url = database.url().replace("weir:", &format!("{user}:"));
        assert_both_refuse(&url, "table: t", &["progress table `weir_progress`", "may not create it"]);
        assert_both_refuse(&url, "table: t, key: id, delivery: at_least_once", &["denied", "grant that right"]);
        assert_both_refuse(&url, "statement: DELETE FROM t, delivery: at_least_once", &["denied", "grant that right"]);
        job(&url, "table: t, delivery: at_least_once").life().run().succeeds();
        assert_eq!(database.query("SELECT * FROM t"), ["1\tann"]);
    });
}

#[test]
fn nothing_is_taken_from_the_environment() {
    let database = Database::shared(Kind::Postgres);
    database.query("CREATE TABLE t (id int, name text)");
    let folder = job(&database.url().replace(&format!(":{PASSWORD}"), ""), "table: t");
    folder.write(".pgpass", format!("*:*:*:*:{PASSWORD}\n"));
    std::fs::set_permissions(folder.path(".pgpass"), std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    let call = folder.life().env("PGPASSWORD", PASSWORD).env("PGPASSFILE", folder.path(".pgpass"));
    assert_refused(call, &["password authentication failed"]);

    let folder = job(&database.url(), "table: t");
    // A job's own variables are still there.
    folder.edit("table: t", "table: '${PGTABLE}'");
    let call = folder.life().env("PGTABLE", "t").env("PGOPTIONS", "-c search_path=other").env("PGSSLCERT", "no.pem");
    call.env("PGSSLMODE", "require").env("PGUSER", "other").env("PGDATABASE", "other").run().succeeds();
    assert_eq!(database.query("SELECT * FROM t"), ["1\tann"]);
}

#[test]
fn tls_checks_the_servers_certificate_and_shows_the_clients() {
    let keys = Folder::new();
    for name in ["own", "other"] {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key \
            -out {name}.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        );
        let made = Command::new("openssl").args(request.split(' ')).current_dir(keys.path("")).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    }
    let [pem, key, other] = ["own.pem", "own.key", "other.pem"].map(|name| keys.path(name).display().to_string());
    let options = [format!("--ssl-cert={pem}"), format!("--ssl-key={key}"), format!("--ssl-ca={pem}")];
    let database = Database::alone_with(Kind::MariaDb, &options);
    database.query(&format!(
        "CREATE TABLE t (id int, name text); GRANT ALL ON weir.* TO known IDENTIFIED BY '{PASSWORD}' REQUIRE X509"
    ));
    let url = database.url().replace("weir:", "known:");
    assert_both_refuse(&format!("{url}?ssl-ca={other}"), "table: t", &["invalid peer certificate", "`sslmode`"]);
    assert_both_refuse(&format!("{url}?ssl-ca={pem}"), "table: t", &["Access denied"]);
    let damaged =
        job(&format!("{url}?ssl-ca=ca.pem"), "table: t").with("ca.pem", "-----BEGIN CERTIFICATE-----\nsesame");
    assert_refused(damaged.life(), &["PEM file is damaged"]);
    job(&format!("{url}?ssl-ca={pem}&ssl-cert={pem}&ssl-key={key}"), "table: t").life().run().succeeds();
    assert_eq!(database.query("SELECT * FROM t"), ["1\tann"]);
}
