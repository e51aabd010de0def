//! Large files and many changes. `cargo xtask bench previews` measures what they cost.

use crate::{merge, preview, project};
use integration_tests::User;
use serde_json::json;

#[test]
fn a_large_file_is_left_out_of_the_patch_and_merged() {
    let fixture = project(User::Current);
    preview(&fixture, json!({"write": ["src/"]}), "mkdir src/d; truncate -s 9M src/d/large; echo x > src/b.txt")
        .expect(0)
        .says("the patch leaves out src/d/large");
    let patch = fixture.run_folder("run_1").join("changes.patch");
    fixture.bare(&format!("git apply --check --numstat {}", patch.display())).expect(0).prints("1\t1\tsrc/b.txt");
    merge(&fixture).expect(0);
    fixture.bare("wc -c < src/d/large").prints("9437184");
}

#[test]
fn more_changes_than_a_report_lists_are_all_merged() {
    let fixture = project(User::Current);
    preview(&fixture, json!({"write": ["src/"]}), "seq 2100 | split -l1 -a3 - src/new-").expect(0);
    merge(&fixture).expect(0).says("2100 paths changed");
    fixture.bare("cat src/new-* | wc -l").prints("2100");
}
