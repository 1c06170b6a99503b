//! The function's one pool of connections.

use std::time::Duration;

use aws_smithy_http_client::{
    Connector,
    tls::{Provider, rustls_provider::CryptoMode},
};
use aws_smithy_runtime_api::client::http::{
    HttpConnectorSettings, SharedHttpClient, SharedHttpConnector, http_client_fn,
};

/// The SDK's own default.
const MAX_CONNECT: Duration = Duration::from_millis(3_100);

/// The SDK's own client parses all trusted roots again for each service client that is made, and keeps a second pool
/// for DynamoDB, whose only difference is a read time-out far longer than any of our calls may take.
pub fn shared_pool() -> SharedHttpClient {
    let settings = HttpConnectorSettings::builder()
        .connect_timeout(MAX_CONNECT)
        .build();
    let connector = Connector::builder()
        .connector_settings(settings)
        .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
        .build();
    let connector = SharedHttpConnector::new(connector);
    http_client_fn(move |_, _| connector.clone())
}
