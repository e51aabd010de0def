//! `merge` is three-way, carries every listed change, and judges the result.

use crate::{LINES, merge, preview, project};
use integration_tests::{Fixture, User, as_each_user, in_own_network, repository};
use nix::mount::{MsFlags, mount};
use serde_json::json;

fn preview_src(fixture: &Fixture, script: &str) {
    preview(fixture, json!({"write": ["src/"]}), script).expect(0);
}

#[test]
fn an_edit_on_another_line_is_kept_and_one_on_the_same_line_conflicts() {
    as_each_user(|user| {
        for commit in ["true", "git commit -qam mine"] {
            let fixture = project(user);
            preview_src(&fixture, "sed -i s/2/two/ src/a.txt; chmod +x src/a.txt; echo new > src/new");
            fixture.bare(&format!("sed -i s/2/mine/ src/a.txt; {commit}")).expect(0);
            let before = fixture.snapshot(".");
            merge(&fixture).expect(78).says("nothing was merged").says("version of src/a.txt conflicts");
            assert_eq!(fixture.snapshot("."), before);

            fixture.bare(&format!("sed -i 's/mine/2/; s/8/eight/' src/a.txt; {commit}")).expect(0);
            let before = fixture.snapshot("src");
            merge(&fixture).expect(0).says("2 paths changed").says("later edits that were kept in src/a.txt");
            assert_eq!(fixture.read("src/a.txt"), LINES.replace('2', "two").replace('8', "eight"));
            fixture.bare("test -x src/a.txt -a -f src/new").expect(0);
            fixture.planlock(&["undo", "run_1"]).expect(0);
            assert_eq!(fixture.snapshot("src"), before);
        }
    });
}

#[test]
fn changes_that_are_not_lines_merge_unless_they_clash() {
    let cases = [
        ("rm src/b.txt", "echo mine >> src/b.txt", Err("src/b.txt")),
        ("echo x >> src/b.txt", "rm src/b.txt", Err("src/b.txt")),
        ("echo x > src/new", "echo y > src/new", Err("src/new")),
        ("printf '\\0a' >> src/a.txt", "sed -i s/1/one/ src/a.txt", Err("src/a.txt")),
        ("rm -r src", "echo mine > src/mine", Err("src/mine")),
        ("echo x > src/new", "rm -r src; ln -s {outside} src", Err("src")),
        ("echo x > src/new", "echo x > src/new", Ok("test $(cat src/new) = x")),
        ("echo x > src/c.bak", "date | tee src/c.bak src/CACHEDIR.TAG", Ok("grep -x x src/c.bak")),
        ("echo x > src/b.txt", "date | tee src/b.txt src/CACHEDIR.TAG", Err("src/b.txt")),
        ("rm src/b.txt", "rm src/b.txt", Ok("test ! -e src/b.txt")),
        ("chmod +x src/b.txt", "echo mine > src/b.txt", Err("src/b.txt")),
        ("echo x > src/b.txt", "chmod +x src/b.txt", Ok("test -x src/b.txt -a $(cat src/b.txt) = x")),
        ("echo x > src/new", "rm -r src", Ok("test $(ls src) = new")),
        ("mkdir src/d; echo x > src/d/f; chmod 555 src/d", "true", Ok("test -f src/d/f -a ! -w src/d")),
        (
            "mkdir src/__pycache__; echo x > src/__pycache__/m",
            "mkdir src/__pycache__; date > src/__pycache__/m",
            Ok("grep -x x src/__pycache__/m"),
        ),
    ];
    for (step, meanwhile, result) in cases {
        let fixture = project(User::Unprivileged);
        preview_src(&fixture, step);
        fixture.bare(meanwhile).expect(0);
        let before = fixture.snapshot(".");
        match result {
            Ok(check) => {
                merge(&fixture).expect(0);
                fixture.bare(&format!("{check} && chmod -R u+w .")).expect(0);
            }
            Err(path) => {
                merge(&fixture).expect(78).says(&format!("version of {path} conflicts"));
                assert_eq!(fixture.snapshot("."), before, "{step}");
            }
        }
    }
}

#[test]
fn line_endings_that_git_converts_are_no_conflict_and_stay_the_workspaces() {
    let crlf = "sed -i 's/$/\\r/' src/*";
    let setups = [
        ("git config core.autocrlf true".to_owned(), "\n"),
        (format!("git config core.autocrlf input; {crlf}"), "\r\n"),
        ("git config core.autocrlf true; rm src/*; git checkout -q src".to_owned(), "\r\n"),
        ("echo '*.txt eol=crlf' > .git/info/attributes".to_owned(), "\n"),
    ];
    for (setup, ending) in setups {
        for own in ["8", "eight"] {
            let fixture = project(User::Current);
            fixture.bare(&setup).expect(0);
            preview_src(&fixture, "sed -i s/2/two/ src/a.txt; rm src/b.txt");
            fixture.bare(&format!("sed -i s/8/{own}/ src/a.txt")).expect(0);
            merge(&fixture).expect(0);
            assert_eq!(fixture.read("src/a.txt"), LINES.replace('2', "two").replace('8', own).replace('\n', ending));
            assert!(!fixture.exists("src/b.txt"));
        }
    }
}

#[test]
fn what_a_filter_converts_is_no_conflict() {
    as_each_user(|user| {
        let fixture = project(user);
        let filter = "git config filter.case.smudge 'tr a-z A-Z'; git config filter.case.clean 'tr A-Z a-z'";
        fixture.write(".gitattributes", "b.txt filter=case\n").commit().bare(filter).expect(0);
        preview_src(&fixture, "test $(cat src/b.txt) = B; echo NEW > src/b.txt");
        merge(fixture.write("src/b.txt", "mine\n")).expect(78).says("src/b.txt");
        merge(fixture.write("src/b.txt", "b\n")).expect(0);
        assert_eq!(fixture.read("src/b.txt"), "NEW\n");
    });
}

#[test]
fn every_change_that_the_report_lists_is_merged() {
    as_each_user(|user| {
        let fixture = project(user);
        fixture.write("src/old.bak", "old\n").write("src/gone.bak", "gone\n");
        let script = "mv src/a.txt src/a.bak; echo more >> src/old.bak; rm src/gone.bak; pwd > src/where; ln -s $PWD/README src/link";
        let previewed = preview(&fixture, json!({"write": ["src/"]}), script);
        assert_eq!(previewed.expect(0).report["changes"].as_array().unwrap().len(), 6);
        merge(&fixture).expect(0).says("6 paths changed");
        fixture.bare("echo $(ls src)").prints("a.bak b.txt link old.bak where");
        assert_eq!([fixture.read("src/a.bak"), fixture.read("src/old.bak")], [LINES, "old\nmore\n"]);
        fixture.bare("cat src/where; readlink src/link").prints(&fixture.fill("{workspace}\n{workspace}/README"));
    });
}

#[test]
fn the_content_rules_judge_the_merged_result() {
    let role = |resource: &str, verb: &str| {
        format!(
            "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {{name: r}}\nrules:\n\
             - apiGroups: ['']\n  resources: [{resource}]\n  # one\n  # two\n  verbs: [{verb}]\n"
        )
    };
    as_each_user(|user| {
        // The second rule allows all that the step adds to the first, until a person takes it away.
        let both = role("pods", "get") + "# three\n# four\n- {apiGroups: [''], resources: [pods], verbs: [list]}\n";
        for (meanwhile, code) in [("sed -i '$d' src/role.yaml", 77), ("echo '# five' >> src/role.yaml", 0)] {
            let fixture = project(user);
            fixture.write("src/role.yaml", &both).commit();
            preview_src(&fixture, "sed -i 's/\\[get]/[get, list]/' src/role.yaml");
            fixture.bare(meanwhile).expect(0);
            let before = fixture.snapshot(".");
            merge(&fixture).expect(code).says(if code == 0 {
                "merged run_1"
            } else {
                "nothing was merged: src/role.yaml"
            });
            assert_eq!(fixture.snapshot(".") == before, code == 77);
        }
    });
}

#[test]
fn an_allow_list_that_was_named_after_the_preview_holds_for_its_merge() {
    for (named, code) in [("src/b.txt", 77), ("src/a.txt", 0)] {
        let fixture = project(User::Current);
        preview_src(&fixture, "echo api.vendor.example >> src/b.txt");
        fixture.write("planlock.toml", format!("allow_lists = [{named:?}]\n")).commit();
        merge(&fixture).expect(code).says(if code == 0 { "merged run_1" } else { "adds api.vendor.example" });
        assert_eq!(fixture.read("src/b.txt") == "b\n", code == 77);
    }
}

/// Version 0.1.0 wrote `format-1/`. Never regenerate it.
#[test]
fn a_preview_of_format_1_merges_three_way_and_onto_a_branch() {
    in_own_network(&[], &[], || {
        // The sample holds absolute paths, so it goes back where it was made, on a disk that only this test sees.
        mount(Some("tmpfs"), "/srv", Some("tmpfs"), MsFlags::empty(), None::<&str>).unwrap();
        let mut fixture = Fixture::new(User::Current);
        fixture.set("SAMPLE", repository().join("integration-tests/tests/previews/format-1"));
        fixture.set("GIT_AUTHOR_DATE", "@1 +0000").set("GIT_COMMITTER_DATE", "@1 +0000");
        fixture.bare("cp -R \"$SAMPLE\"/. /srv && chmod -R u=rwX,go=rX /srv").expect(0);
        fixture.set("XDG_STATE_HOME", "/srv/state").workspace = "/srv/project".into();
        fixture.commit().bare("sed -i s/8/eight/ edited").expect(0);

        fixture.planlock(&["merge", "sample", "--branch", "old"]).expect(0);
        fixture.bare("git diff --name-status main old").prints("A\tadded\nM\tedited\nD\tremoved");
        fixture.planlock(&["merge", "sample"]).expect(0);
        assert_eq!(fixture.read("edited"), LINES.replace('2', "two").replace('8', "eight"));
        fixture.bare("echo $(ls); cat added").prints("added edited plan.json\nnew");
    });
}
