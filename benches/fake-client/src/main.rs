//! Prints what the requests of `workload` cost on kube-fake-client, as JSON.

mod workload;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), workload::Error> {
    let costs =
        workload::measure(async || Ok(kube_fake_client::ClientBuilder::new().build().await?))?;
    println!("{}", serde_json::to_string(&costs)?);
    Ok(())
}
