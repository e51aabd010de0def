//! Triggers and the secrets of reusable workflows.

use crate::{ABSENT, adds, table};

const PATH: &str = ".github/workflows/a.yml";

#[test]
#[rustfmt::skip]
fn privileged_triggers() {
    let target: &[&str] = &["trigger pull_request_target"];
    let labeled = "on: {pull_request_target: {types: [labeled]}}";
    table(PATH, |on| format!("{on}\npermissions: {{}}"), &[
        ("on: pull_request", "on: pull_request_target", target),
        ("on: [push]", "on: [push, pull_request_target]", target),
        ("on: push", "'on':\n  pull_request_target:", target),
        ("on: push", "true: pull_request_target", target),
        (ABSENT, "on: {workflow_run: {workflows: [ci]}, issue_comment: {}}", &["trigger workflow_run", "trigger issue_comment"]),
        ("on: pull_request_target", "on: [pull_request, workflow_dispatch, schedule]", &[]),
        ("on: pull_request_target", "on: {pull_request_target: {types: [opened], branches: [main]}}", &[]),
        (labeled, &labeled.replace("labeled", "labeled, synchronize"), &["trigger pull_request_target types: synchronize"]),
        ("on: {workflow_run: {branches: [main]}}", "on: workflow_run", &["trigger workflow_run for more branches"]),
    ]);
}

#[test]
#[rustfmt::skip]
fn secrets_for_called_workflows() {
    let (inherit, one) = ("a: {uses: o/r/w.yml@v1, secrets: inherit}", "a: {uses: o/r/w.yml@v1, secrets: {k: '${{ secrets.KEY }}'}}");
    table(PATH, |jobs| format!("on: push\npermissions: {{}}\njobs: {{{jobs}}}"), &[
        (one, inherit, &["secrets: inherit"]),
        ("a: {uses: o/r/w.yml@v1}", one, &["secret KEY"]),
        (one, &one.replace(".KEY", ".OTHER"), &["secret OTHER"]),
        (one, &one.replace("secrets.KEY", "toJSON(secrets)"), &["secret ${{ toJSON(secrets) }}"]),
        (inherit, &inherit.replace("o/r", "x/y"), &["secrets: inherit"]),
        (inherit, one, &[]),
        (one, &one.replace("a:", "b:").replace("v1", "v2").replace(" secrets.KEY ", "secrets.key"), &[]),
    ]);
}

#[test]
fn paths_match_in_any_case() {
    assert_eq!(adds(&[(".GitHub/Workflows/a.YML", None, Some("permissions: write-all"))]), ["write-all"]);
    assert_eq!(adds(&[("Egress/a.txt", None, Some("a.example"))]), ["a.example"]);
}
