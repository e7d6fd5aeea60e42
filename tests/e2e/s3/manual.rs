//! The job on the manual's page about S3.

use super::harness::Bucket;
use crate::support::{Folder, rows};

pub fn run(job: &str) {
    let bucket = Bucket::new();
    bucket.put("orders/2027/01.csv", "user,amount\nann,12\nbob,7\nann,3\n");
    let folder = Folder::new().with("job.yaml", job.replace("s3://shop/", &bucket.url("")));
    folder.life().on(&bucket).run().succeeds();
    assert_eq!(rows(bucket.records("totals"), &["user", "spent"]), ["ann 12", "ann 15", "bob 7"]);
}
