//! A workspace that is one member of a monorepo.

use super::{project, with_toolchains};
use integration_tests::{Fixture, as_each_user, has_programs, rule};

fn builds_in(mut fixture: Fixture, member: &str, script: &str) {
    fixture.write(".env", "decoy");
    fixture.workspace.push(member);
    fixture.wrap(&["--profile", "auto"], script).expect(0).says("shared");
    fixture.bare("git status --porcelain").prints("");
}

#[test]
fn a_member_reads_the_others_but_no_private_file_and_changes_none() {
    let files = [
        ("package.json", "{}"),
        ("packages/app/package.json", "{}"),
        ("packages/util/index.js", "tracked\n"),
        ("packages/util/node_modules/dep", "installed\n"),
        ("packages/util/settings.local", "decoy"),
        (".env", "decoy"),
        ("../other/file", "decoy"),
    ];
    as_each_user(|user| {
        let mut fixture = project(user, &files);
        fixture.write("packages/util/new.js", "new\n").write("deploy.key", "decoy");
        fixture.workspace.push("packages/app");
        let node = ["--profile", "node"];
        let script = "ls .. ../util >&2 && cat ../util/index.js ../util/new.js ../util/node_modules/dep";
        fixture.wrap(&node, script).expect(0).prints("tracked\nnew\ninstalled");
        fixture.wrap(&[], "cat ../util/index.js").stopped("read", "index.js", rule::READ_SCOPE);
        for private in ["../../.env", "../../deploy.key", "../util/settings.local", "../../../other/file"] {
            fixture.bare(&format!("cat {private}")).prints("decoy");
            let name = private.trim_start_matches("../");
            fixture.wrap(&node, &format!("cat {private}")).stopped("read", name, rule::READ_SCOPE);
        }
        fixture.wrap(&node, "echo > ../util/index.js").stopped("write", "index.js", rule::WRITE_SCOPE);

        // With no repository, only a file that says so makes a parent folder a monorepo.
        fixture.bare("rm -rf ../../.git").expect(0);
        fixture.wrap(&node, "cat ../util/index.js").stopped("read", "index.js", rule::READ_SCOPE);
        fixture.write("../../package.json", r#"{"workspaces": ["packages/*"]}"#);
        fixture
            .wrap(&node, "cat ../util/index.js ../../.env")
            .stopped("read", ".env", rule::READ_SCOPE)
            .prints("tracked");
    });
}

#[test]
fn npm_and_pnpm_install_and_test_in_a_member() {
    for (client, version) in [("npm", "1.0.0"), ("pnpm", "workspace:*")] {
        if has_programs(&[client]) {
            let app = format!(
                r#"{{"name": "app", "dependencies": {{"dep": "{version}"}}, "scripts": {{"test": "node -p 'require(`dep`)'"}}}}"#
            );
            let fixture = with_toolchains(&[
                ("package.json", r#"{"private": true, "workspaces": ["packages/*"]}"#),
                ("pnpm-workspace.yaml", "packages: ['packages/*']"),
                ("packages/app/package.json", &app),
                ("packages/dep/package.json", r#"{"name": "dep", "version": "1.0.0"}"#),
                ("packages/dep/index.js", "module.exports = 'shared'"),
            ]);
            fixture
                .bare(&format!("{client} install --offline && rm -rf node_modules packages/*/node_modules"))
                .expect(0);
            let install = if client == "npm" { "ci" } else { "install --frozen-lockfile" };
            fixture.commit();
            builds_in(fixture, "packages/app", &format!("{client} {install} --offline && {client} test"));
        }
    }
}

#[test]
fn cargo_builds_in_a_member() {
    if has_programs(&["cargo", "cc"]) {
        let fixture = with_toolchains(&[
            ("Cargo.toml", "[workspace]\nmembers = ['app', 'dep']\nresolver = '2'"),
            ("app/Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\ndep.path = '../dep'"),
            ("app/src/main.rs", "fn main() { println!(\"{}\", dep::WORD) }"),
            ("dep/Cargo.toml", "[package]\nname = 'dep'\nedition = '2021'"),
            ("dep/src/lib.rs", "pub const WORD: &str = \"shared\";"),
        ]);
        fixture.bare("cargo generate-lockfile --offline").expect(0);
        fixture.commit();
        builds_in(fixture, "app", "cargo run --offline");
    }
}

#[test]
fn go_builds_in_a_member() {
    if has_programs(&["go"]) {
        let fixture = with_toolchains(&[
            ("go.work", "go 1.19\nuse ./app\nuse ./dep\n"),
            ("app/go.mod", "module example.test/app\ngo 1.19\n"),
            ("app/main.go", "package main\nimport \"example.test/dep\"\nfunc main() { println(dep.Word) }"),
            ("dep/go.mod", "module example.test/dep\ngo 1.19\n"),
            ("dep/dep.go", "package dep\nconst Word = \"shared\""),
        ]);
        builds_in(fixture, "app", "go run .");
    }
}

#[test]
fn pytest_runs_in_a_member() {
    if has_programs(&["pytest"]) {
        let fixture = with_toolchains(&[
            ("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = ['libs']"),
            ("libs/dep.py", "WORD = 'shared'"),
            ("app/test_app.py", "import dep\ndef test_it(): print(dep.WORD)"),
            ("app/.gitignore", "__pycache__/"),
        ]);
        builds_in(fixture, "app", "pytest -s");
    }
}

#[test]
fn maven_reads_a_members_parent_and_its_siblings() {
    if has_programs(&["mvn"]) {
        let pom = |name: &str, rest: &str| {
            format!("<project><modelVersion>4.0.0</modelVersion><artifactId>{name}</artifactId>{rest}</project>")
        };
        let parent = "<parent><groupId>t</groupId><artifactId>top</artifactId><version>1</version></parent>";
        let modules = "<modules><module>app</module><module>shared</module></modules>";
        let fixture = with_toolchains(&[
            (
                "pom.xml",
                &pom("top", &format!("<groupId>t</groupId><version>1</version><packaging>pom</packaging>{modules}")),
            ),
            (".mvn/maven.config", "--offline"),
            ("app/pom.xml", &pom("app", parent)),
            ("shared/pom.xml", &pom("shared", parent)),
        ]);
        builds_in(fixture, "app", "mvn -B -f .. validate");
    }
}
