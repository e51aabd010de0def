//! The built-in `#[test]` serves only libtest, which cannot skip a test at run time.

use proc_macro::{TokenStream, TokenTree};

/// Registers a function with `integration_tests::harness`.
#[proc_macro_attribute]
pub fn test(_arguments: TokenStream, mut function: TokenStream) -> TokenStream {
    let is_fn = |token: &TokenTree| matches!(token, TokenTree::Ident(word) if word.to_string() == "fn");
    let name = function.clone().into_iter().skip_while(|token| !is_fn(token)).nth(1).expect("a test is a function");
    let registration = format!(
        "::integration_tests::harness::submit! {{
            ::integration_tests::harness::Test {{ path: concat!(module_path!(), \"::{name}\"), run: {name} }}
        }}"
    );
    function.extend(registration.parse::<TokenStream>().expect("the registration is Rust"));
    function
}
