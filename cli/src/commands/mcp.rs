//! `wardian mcp`.

use std::sync::Arc;

use anyhow::Result;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use crate::args::SandboxArgs;
use crate::server::{Caller, Mcp, McpOverStdio, Quota};
use crate::{exit, runtime, setup};

pub fn mcp(args: &SandboxArgs) -> Result<u8> {
    let caller =
        Caller::new(setup::caller(), args.verbose_builder()?, Quota::default(), Arc::default())?;
    let caller = Arc::new(caller);
    runtime::run(async {
        let stop = runtime::stop_signal()?;
        let serving = async {
            match Mcp(caller.clone()).serve(McpOverStdio::new(caller)).await {
                Ok(service) => service.waiting().await.map(drop)?,
                Err(ServerInitializeError::ConnectionClosed(_)) => {}
                Err(other) => return Err(other.into()),
            }
            Ok(exit::OK)
        };
        tokio::select! {
            served = serving => served,
            () = stop => Ok(exit::OK),
        }
    })
}
