//! `wardian mcp`.

use std::sync::Arc;

use anyhow::Result;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use crate::args::SandboxArgs;
use crate::server::{Caller, Mcp, Quota};
use crate::{exit, runtime, setup};

pub fn mcp(args: &SandboxArgs) -> Result<u8> {
    let caller =
        Caller::new(setup::caller(), args.verbose_builder()?, Quota::default(), Arc::default())?;
    runtime::run(async {
        let stop = runtime::stop_signal()?;
        let serving = async {
            match Mcp(Arc::new(caller)).serve(rmcp::transport::stdio()).await {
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
