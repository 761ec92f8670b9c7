//! Links the library so that Node can load it, and never unloads it.

fn main() {
    napi_build::setup();
}
