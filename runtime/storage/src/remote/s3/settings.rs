//! A bucket's client, from the `AWS_` variables.

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{Certificate, ClientOptions, RetryConfig};

use super::faults;
use crate::remote::Settings;

impl Settings {
    /// With whether it signs its requests.
    pub(super) fn store(&self, bucket: &str) -> Result<(AmazonS3, bool), Box<dyn std::error::Error>> {
        if self.get("AWS_ACCESS_KEY_ID").is_some() != self.get("AWS_SECRET_ACCESS_KEY").is_some() {
            return Err(format!("only one of {} is set", faults::KEYS).into());
        }
        // Only an endpoint that the user has written with `http://` is reached so.
        let mut options = ClientOptions::new().with_allow_http(true);
        if let Some(path) = self.get("AWS_CA_BUNDLE") {
            let bundle = std::fs::read(path).map_err(|error| format!("cannot read `AWS_CA_BUNDLE`: {error}"))?;
            options =
                Certificate::from_pem_bundle(&bundle)?.into_iter().fold(options, ClientOptions::with_root_certificate);
        }
        let known = self
            .0
            .iter()
            .filter(|(name, _)| name.starts_with("AWS_"))
            .filter_map(|(name, value)| Some((name.to_lowercase().parse().ok()?, value)));
        let mut builder = AmazonS3Builder::new().with_client_options(options).with_disable_bulk_delete(true);
        for (key, value) in known {
            faults::check_setting(key, value)?;
            builder = builder.with_config(key, value);
        }
        let once = RetryConfig { max_retries: 0, ..RetryConfig::default() };
        let skips = builder.get_config_value(&AmazonS3ConfigKey::SkipSignature).unwrap_or_default().to_lowercase();
        let signs = !["1", "true", "on", "yes", "y"].contains(&skips.as_str());
        Ok((builder.with_bucket_name(bucket).with_retry(once).build()?, signs))
    }
}
