//! The program on the user's `PATH` is the one that runs. Each installer's folders are laid out here as it lays them.

use super::project;
use integration_tests::{Fixture, User, as_each_user, has_programs, rule};

/// It shadows the system's `whoami`, and needs a file of its installation.
const PROGRAM: &str = "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/../lib/word\"";

fn first_on_path(fixture: &mut Fixture, folder: &str) {
    fixture.set("PATH", fixture.fill(&format!("{folder}:/usr/local/bin:/usr/bin:/bin")));
}

#[test]
fn each_installers_program_runs_and_the_secret_beside_it_stays_closed() {
    let shim = |root: &str, rest: &str| {
        format!("printf '#!/bin/sh\\nexec \"{root}/{rest}/bin/whoami\"' > whoami; chmod +x whoami")
    };
    let link = |target: &str| format!("ln -s {target}/bin/whoami .");
    // The installation, the folder on PATH, what makes the entry there, and a secret.
    let layouts = [
        ("brew/Cellar/tool/1.0", "brew/bin", link("../Cellar/tool/1.0"), "brew/etc/redis.conf"),
        (
            ".asdf/installs/tool/1",
            ".asdf/shims",
            shim("${ASDF_DATA_DIR}", "installs/$(tr \" \" / < ~/.tool-versions)"),
            ".asdf/tmp/a",
        ),
        (
            ".local/share/mise/installs/t/1",
            ".local/share/mise/shims",
            shim("$HOME/.local/share/mise", "installs/t/1"),
            ".local/share/a",
        ),
        (".volta/tools/image/t/1", ".volta/bin", shim("${VOLTA_HOME}", "tools/image/t/1"), ".volta/log/a"),
        (".local/share/pipx/venvs/t", ".local/bin", link("{home}/.local/share/pipx/venvs/t"), ".local/bin/notes"),
        (".nvm/versions/node/v22", ".nvm/versions/node/v22/bin", String::new(), ".nvm/versions/node/v22/etc/npmrc"),
        (".pyenv/versions/3", ".pyenv/shims", shim("${PYENV_ROOT}", "versions/3"), ".pypirc"),
        (".rbenv/versions/3", ".rbenv/shims", shim("${RBENV_ROOT}", "versions/3"), ".rbenv/vars"),
        (
            ".bun/install/global/node_modules/t",
            ".bun/bin",
            link("../install/global/node_modules/t"),
            ".bun/install/global/.npmrc",
        ),
        ("store/abc-tool", "store/abc-profile/bin", link("{home}/store/abc-tool"), "store/other/a"),
    ];
    as_each_user(|user| {
        for (installation, folder, make, secret) in &layouts {
            let [program, word, secret] =
                [&format!("{installation}/bin/whoami"), &format!("{installation}/lib/word"), *secret]
                    .map(|name| format!("{{home}}/{name}"));
            let files = [(&*program, PROGRAM), (&word, "own"), (&secret, "decoy"), ("{home}/.tool-versions", "tool 1")];
            let mut fixture = project(user, &files);
            fixture.bare(&format!("mkdir -p {{home}}/{folder}; cd {{home}}/{folder}; {make}")).expect(0);
            first_on_path(&mut fixture, &format!("{{home}}/{folder}"));
            fixture.planlock(&["wrap", "--", "whoami"]).expect(0).prints("own");
            fixture.bare(&format!("cat {secret}")).prints("decoy");
            let (name, read) = (fixture.fill(&secret), fixture.wrap(&[], &format!("whoami; cat {secret}")));
            match name.contains(".nvm") {
                // nvm itself looks at this file.
                true => read.expect(1).says("No such file").prints("own"),
                false => read.stopped("read", &name, rule::READ_SCOPE).prints("own"),
            };
            fixture.wrap(&[], &format!("echo > {program}")).stopped("write", "whoami", rule::WRITE_SCOPE);
        }
    });
}

#[test]
fn a_program_that_is_out_of_scope_stops_the_run_and_no_other_takes_its_place() {
    let mut fixture = project(
        User::Current,
        &[("{home}/whoami", "#!/bin/sh\necho own"), ("{home}/bin/print-token", "#!/bin/sh\necho decoy")],
    );
    first_on_path(&mut fixture, "{home}:{home}/bin");
    fixture.bare("whoami; print-token").prints("own\ndecoy");
    fixture.wrap(&[], "whoami").stopped("execute", "/home/whoami", rule::READ_SCOPE).prints("");
    fixture.wrap(&[], "print-token").stopped("execute", "print-token", rule::READ_SCOPE);
    fixture.wrap(&["--read", "~/whoami"], "whoami").expect(0).prints("own");
}

#[test]
fn a_link_on_path_opens_only_a_program_and_none_that_a_step_made() {
    let mut fixture = project(User::Current, &[("{home}/bin/tool", "#!/bin/sh\necho own")]);
    fixture.bare("ln -s {outside}/secret {outside}/dir {home}/bin").expect(0);
    first_on_path(&mut fixture, "{home}/bin");
    fixture.wrap(&[], "tool; cat {home}/bin/secret").stopped("read", "/secret", rule::READ_SCOPE).prints("own");
    fixture.wrap(&[], "cat {home}/bin/dir/inner").stopped("read", "/inner", rule::READ_SCOPE);
    fixture.wrap(&["--hide", "~/bin/tool"], "tool").stopped("execute", "tool", rule::HIDDEN);

    let mut plan = fixture.plan(
        serde_json::json!({"write": ["~/bin/"]}),
        &[("exec", "ln -sf {outside}/program {home}/bin/tool"), ("exec", "tool")],
    );
    plan["plan"][1]["scope"] = serde_json::json!({"write": []});
    let outcome = fixture.save_plan(&plan).approve().reporting(&["run", "plan.json"], &[]);
    outcome.stopped("execute", "/program", rule::READ_SCOPE);
}

#[test]
fn rbenv_chooses_the_version_that_a_parent_folder_names() {
    if has_programs(&["rbenv"]) {
        let ruby = "{home}/.rbenv/versions/9.9.9/bin/ruby";
        let mut fixture = project(User::Current, &[(ruby, "#!/bin/sh\necho own"), ("../.ruby-version", "9.9.9")]);
        fixture.bare("rbenv rehash").expect(0);
        first_on_path(&mut fixture, "{home}/.rbenv/shims");
        fixture.wrap(&[], "ruby").expect(0).prints("own");
    }
}

#[test]
fn another_of_nvms_versions_runs_too() {
    let files = ["v20", "v22"].map(|version| format!("{{home}}/.nvm/versions/node/{version}/bin/node"));
    let mut fixture = project(User::Current, &[(&files[0], "#!/bin/sh\necho old"), (&files[1], "#!/bin/sh\necho new")]);
    first_on_path(&mut fixture, "{home}/.nvm/versions/node/v22/bin");
    fixture.wrap(&[], "node; ~/.nvm/versions/node/*0/bin/node").expect(0).prints("new\nold");
}
