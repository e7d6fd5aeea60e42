//! A function's `allow`: what it may reach beyond the sandbox.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use weir_connectors::Fence;
use weir_options::Node;
use weir_record::{Destination, Destinations, Result};

use crate::{Ceiling, PlanContext};

/// The most entries in one list.
const MAX_ENTRIES: usize = 1000;

/// What a function may reach. The default is nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Allow {
    /// Where it may connect.
    pub network: Destinations,
    /// The folders that it may read: each as it is written, which is its name in the sandbox, and where that leads.
    pub folders: Vec<(String, PathBuf)>,
    /// They are opened through this, since a link may change once the job runs.
    pub fence: Fence,
}

/// An `allow` whose folders are not looked at yet.
#[derive(Default)]
pub(crate) struct AllowSpec {
    network: Destinations,
    folders: Vec<Node>,
}

impl AllowSpec {
    pub(crate) fn parse(node: &Node, ceiling: Option<&Ceiling>) -> Result<Self> {
        node.entries().map_err(|_| node.expected("what to allow", "`{ http: [api.example.com:443] }`"))?;
        let table = node.table("`allow`", &["http", "tcp", "read"])?;
        let entries = |key| match table.get(key).map_or(&[][..], Node::one_or_more) {
            all if all.len() <= MAX_ENTRIES => Ok(all),
            all => Err(all[MAX_ENTRIES]
                .error(format!("`{key}` has more than {MAX_ENTRIES} entries"))
                .help("cover several with one, such as a range, a suffix or a folder above them")),
        };
        let listed = |key| entries(key)?.iter().map(|node| destination(node, ceiling)).collect::<Result<_>>();
        Ok(Self {
            network: Destinations { http: listed("http")?, tcp: listed("tcp")? },
            folders: entries("read")?.into(),
        })
    }

    pub(crate) fn plan(&self, PlanContext { base, fence, .. }: &PlanContext<'_>) -> Result<Allow> {
        let folder = |node: &Node| {
            let path = node.path(base)?;
            fence.open_folder(&path).map_err(|report| report.at(&node.place))?;
            Ok((node.text()?.into(), path))
        };
        let folders = self.folders.iter().map(folder).collect::<Result<_>>()?;
        Ok(Allow { network: self.network.clone(), folders, fence: fence.clone() })
    }
}

fn destination(node: &Node, ceiling: Option<&Ceiling>) -> Result<Destination> {
    let parsed = node.scalar().unwrap_or_default().parse::<Destination>();
    let wanted = parsed.map_err(|help| node.error(format!("{} is not a host and a port", node.shown())).help(help))?;
    match ceiling.map(|ceiling| &ceiling.network) {
        Some(bounds) if !bounds.iter().any(|bound| bound.covers(&wanted)) => {
            let allowed = Vec::from_iter(bounds.iter().map(|bound| format!("`{bound}`"))).join(", ");
            Err(node
                .error(format!("this server does not let functions connect to `{wanted}`"))
                .detail(format!("it allows {}", if allowed.is_empty() { "nothing" } else { &allowed }))
                .help(format!("remove it, or start the server with `--allow-net '{wanted}'`")))
        }
        _ => Ok(wanted),
    }
}
