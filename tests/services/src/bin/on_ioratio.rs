//! The service on ioratio.

use ioratio_services::{Fatal, router};
use ioratio_std::futures::{Executor, WithTokio, listen};
use ioratio_std::{Builder, http};

fn main() -> Result<(), Fatal> {
    Builder::new().build(Executor::new().with_tokio())?.block_on(async {
        let listener = listen(([127, 0, 0, 1], 0))?;
        let address = listener.local_address()?;
        println!("listening on {address}");
        Ok(http::serve(listener, router(address).await?).await?)
    })?
}
