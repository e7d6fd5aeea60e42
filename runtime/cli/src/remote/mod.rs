//! The commands that speak to a server.

mod client;
mod jobs;
mod modules;
mod showing;
mod submitting;
mod worker;

use clap::{Args, Subcommand};
use ureq::http::Method;
use weir_record::Result;
use weir_server::model::Pass;

pub use self::client::DEFAULT_ADDRESS;
use self::client::{Client, Connection};
pub use self::jobs::JobCommand;
pub use self::modules::ModuleCommand;
pub use self::worker::WorkerArguments;

const TOKEN_HELP: &str = "The token is WEIR_TOKEN. That of your own server on this machine is found without it.";

#[derive(Args)]
#[command(after_help = TOKEN_HELP)]
pub struct Remote<C: Subcommand> {
    #[command(subcommand)]
    command: C,
    #[command(flatten, next_help_heading = "Server")]
    connection: Connection,
}

impl<C: Subcommand> Remote<C> {
    pub fn run(self, run: impl FnOnce(C, &Client) -> Result<()>) -> Result<()> {
        run(self.command, &self.connection.open(None)?)
    }
}

#[derive(Args)]
#[command(after_help = TOKEN_HELP)]
pub struct ConsoleArguments {
    #[command(flatten)]
    connection: Connection,
}

impl ConsoleArguments {
    pub fn run(self) -> Result<()> {
        let client = self.connection.open(None)?;
        client.print(&client.call(Method::POST, "/v1/passes", &())?, |pass: &Pass| vec![pass.link(&client.url)])
    }
}
