//! Whether an expression gives the same value whenever, and however often, core evaluates it.

use tfrelay_hcl::NativeAttribute;

use crate::module::File;

/// With those that read files, whose names start with `file`. A template may call any function.
const IMPURE: [&str; 6] = [
    "bcrypt",
    "plantimestamp",
    "templatefile",
    "templatestring",
    "timestamp",
    "uuid",
];

/// A local is evaluated before its block's `depends_on`, which may be what writes a file.
pub fn check(file: File, attribute: &NativeAttribute) -> Result<(), String> {
    for call in file.outline().calls(&attribute.span) {
        let name = call.name.strip_prefix("core::").unwrap_or(call.name);
        if name.contains("::") || name.starts_with("file") || IMPURE.contains(&name) {
            return Err(format!(
                "the result of {name}() may depend on when it is called"
            ));
        }
    }
    Ok(())
}
