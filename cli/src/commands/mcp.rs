//! `wardian mcp`.

use anyhow::Result;
use wardian_server::StdioServer;

use crate::args::McpArgs;
use crate::{exit, runtime, setup, terminal};

pub fn mcp(args: &McpArgs) -> Result<u8> {
    let sandbox = args.files.apply(args.state.apply(args.sandbox.verbose_builder()?));
    let sandbox = args.upstream.apply(sandbox)?;
    let server =
        StdioServer::new(setup::caller(), sandbox, args.files.out_folder()?, terminal::note)?;
    runtime::run(async {
        let stop = runtime::stop_signal()?;
        tokio::select! {
            served = server.serve() => served?,
            () = stop => {}
        }
        Ok(exit::OK)
    })
}
