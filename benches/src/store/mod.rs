//! The S3 server that `.ci/with-s3` starts, and a slow link to it.

mod proxy;

use std::fs::File;
use std::io::Read;
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use opendal_http_transport_reqwest::ReqwestTransport;
use pagehop::opendal::{HttpTransporter, Operator, services};
use tokio::runtime::Runtime;

use self::proxy::Proxy;
use crate::data;

/// The file that is scanned on the server.
pub(crate) const FILE: &str = "lineitem-zstd";
/// The workloads that are run on it.
pub(crate) const WORKLOADS: [&str; 5] = ["point", "range", "take", "q6", "full"];

const BUCKET: &str = "lake";
const UPLOAD_PART_LEN: u64 = 256 << 20;

pub(crate) struct Server {
    pub(crate) runtime: Runtime,
    pub(crate) proxy: Proxy,
    /// Goes round the proxy, which passes on no uploads.
    direct: Operator,
}

impl Server {
    pub(crate) fn connect() -> Result<Self> {
        let endpoint = std::env::var("AWS_ENDPOINT_URL").unwrap_or_default();
        let port =
            endpoint.strip_prefix("http://127.0.0.1:").context("this section runs under .ci/with-s3")?;
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port.parse()?));
        Ok(Self { runtime: Runtime::new()?, proxy: Proxy::start(address)?, direct: operator(&endpoint)? })
    }

    /// An operator that goes through the proxy.
    pub(crate) fn slow_operator(&self) -> Result<Operator> {
        operator(&self.proxy.endpoint)
    }

    /// Puts one of the suite's files on the server under its name, and returns its URL.
    pub(crate) fn upload(&self, name: &str) -> Result<String> {
        let file = File::open(data::file(name)?)?;
        let mut writer = self.runtime.block_on(self.direct.writer(name))?;
        loop {
            let mut part = Vec::new();
            if (&file).take(UPLOAD_PART_LEN).read_to_end(&mut part)? == 0 {
                break;
            }
            self.runtime.block_on(writer.write(part))?;
        }
        self.runtime.block_on(writer.close())?;
        Ok(format!("s3://{BUCKET}/{name}"))
    }
}

fn operator(endpoint: &str) -> Result<Operator> {
    // This fails only if the provider has been installed before.
    #[allow(deprecated, reason = "the provider that pagehop is built with")]
    drop(rustls::crypto::ring::default_provider().install_default());

    let service = services::S3::default().bucket(BUCKET).endpoint(endpoint).disable_ec2_metadata();
    let operator = Operator::new(service)?;
    let transport = HttpTransporter::new(ReqwestTransport::default());
    let context = operator.base_context().with_http_transport(transport);
    Ok(operator.with_context(context))
}
