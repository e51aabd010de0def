//! A person works in the same files as the run.

use crate::session::{EVERYTHING, STOP, Session, exceptions, id_of, project, recovered};
use integration_tests::{User, as_each_user, rule};

#[test]
fn a_persons_lines_stay_when_the_runs_are_taken_out() {
    as_each_user(|user| {
        for (step, person, result) in [
            ("echo run >> src/a", "echo mine >> src/a", "one\ntwo\nthree\nfour\nmine\n"),
            ("sed -i s/one/run/ src/a", "sed -i s/two/mine/ src/a", "one\nmine\nthree\nfour\n"),
            ("cp src/a $TMPDIR/a; echo run >> $TMPDIR/a; mv $TMPDIR/a src/a", "sed -i 1d src/a", "two\nthree\nfour\n"),
        ] {
            let fixture = project(user);
            let outcome = Session::start(&fixture).step(step).person(person).stop();
            assert_eq!((fixture.read("src/a").as_str(), exceptions(&outcome)), (result, vec!["merged src/a".into()]));
            outcome.says("src/a keeps someone else's change");
        }
    });
}

#[test]
fn a_persons_lines_stay_although_the_run_wrote_again_afterwards() {
    let fixture = project(User::Current);
    let mut session = Session::start(&fixture);
    session.step("echo run >> src/a").person("sed -i s/one/mine/ src/a").step("echo all gone > src/a").stop();
    assert_eq!(fixture.read("src/a"), "mine\ntwo\nthree\nfour\n");
}

#[test]
fn changes_that_cannot_be_told_apart_are_named_and_kept() {
    as_each_user(|user| {
        let fixture = project(user);
        let mut session = Session::start(&fixture);
        session.step("echo run > src/b; mkdir new; echo run > new/made; exec 3>> src/a; echo run >&3");
        session.person("echo mine > src/b; echo mine >> new/made; echo mine >> src/a");
        let outcome = session.step("/bin/true").step("exec 3>&-").stop();
        assert_eq!(exceptions(&outcome), ["overwritten new/made", "overwritten src/a", "overwritten src/b"]);
        fixture.bare("git status --short").prints("");
        let folder = recovered(&fixture, id_of(outcome.says("planlock recover")));
        assert_eq!(
            [fixture.read(folder.join("src/b")), fixture.read(folder.join("new/made"))],
            ["mine\n", "run\nmine\n"]
        );
        assert!(fixture.read(folder.join("src/a")).ends_with("run\nmine\n"));
    });
}

#[test]
fn no_name_goes_that_the_run_did_not_make() {
    as_each_user(|user| {
        let fixture = project(user);
        let mut session = Session::start(&fixture);
        session.step("mkdir -p new/deep; echo run > new/deep/run; touch brief; rm brief src/b");
        session.person("echo mine | tee new/mine new/edited brief src/b; mkdir new/empty");
        let outcome = session.step("echo run >> new/edited").stop();
        fixture
            .bare("find new | sort; cat new/mine new/edited brief src/b")
            .prints("new\nnew/edited\nnew/empty\nnew/mine\nmine\nmine\nmine\nmine");
        assert_eq!(exceptions(&outcome), ["theirs new/empty", "theirs new/mine", "theirs src/b"]);
        assert_eq!(fixture.read(recovered(&fixture, id_of(&outcome)).join("src/b")), "b\n");
    });
}

#[test]
fn a_step_cannot_pass_its_own_work_off_as_a_persons() {
    as_each_user(|user| {
        for script in [
            "exec 3>> src/a 4>> src/a; echo x >&3; exec 3>&-; sleep 0.1; echo y >&4",
            "cp src/a $TMPDIR/a; exec 3>> $TMPDIR/a; mv $TMPDIR/a src/a; sleep 0.1; echo y >&3",
            "echo x >> src/a; ln src/a $TMPDIR/a; sleep 0.1; echo y >> $TMPDIR/a",
            "mkdir $TMPDIR/d; exec 3> $TMPDIR/d/f; mv $TMPDIR/d new; sleep 0.1; echo y >&3",
            "ln src/a src/twin; sleep 0.1; echo y >> src/twin",
        ] {
            let fixture = project(user);
            let before = fixture.snapshot(".");
            fixture.wrap(&EVERYTHING, &format!("set -e; {script}; sleep 0.1; {STOP}")).stopped(
                "read",
                "secret",
                rule::READ_SCOPE,
            );
            assert_eq!(fixture.snapshot("."), before, "{script}");
        }
    });
}

#[test]
fn a_later_edit_of_another_line_needs_no_force() {
    let fixture = project(User::Current);
    let run = fixture.wrap(&EVERYTHING, "sed -i s/one/run/ src/a; echo run > src/b; mkdir new");
    fixture.bare("sed -i s/four/mine/ src/a").expect(0);
    fixture.planlock(&["undo", id_of(run.expect(0))]).expect(0).says("src/a keeps someone else's change");
    fixture.bare("cat src/a src/b; ls").prints("one\ntwo\nthree\nmine\nb\nsrc");
}

#[test]
fn force_keeps_what_it_overwrites_and_removes_nothing_of_others() {
    let fixture = project(User::Current);
    let run = fixture.wrap(&EVERYTHING, "echo run > src/b; mkdir new; touch new/run");
    fixture.bare("echo mine | tee src/b new/mine").expect(0);
    fixture.planlock(&["undo", id_of(&run)]).expect(1).says("new/mine, src/b changed");
    fixture.planlock(&["undo", id_of(&run), "--force"]).expect(0).says("new/mine was left alone");
    fixture.bare("cat src/b; ls new").prints("b\nmine");
    assert_eq!(fixture.read(recovered(&fixture, id_of(&run)).join("src/b")), "mine\n");
}

#[test]
fn nothing_is_written_through_a_hard_link_to_another_file() {
    as_each_user(|user| {
        for script in ["ln -f src/b src/a", "mv src/linked src/a", "chmod 700 src/a; rm src/a; ln src/linked src/a"] {
            let fixture = project(user);
            fixture.bare("echo draft >> src/a; ln {outside}/dir/inner src/linked").expect(0);
            let before = [fixture.snapshot("src"), fixture.snapshot(&fixture.outside)];
            fixture.wrap(&EVERYTHING, &format!("{script} && {STOP}")).stopped("read", "secret", rule::READ_SCOPE);
            assert_eq!([fixture.snapshot("src"), fixture.snapshot(&fixture.outside)], before, "{script}");
        }
    });
}

#[test]
fn a_merge_does_not_write_through_a_hard_link() {
    let fixture = project(User::Current);
    fixture.bare("ln src/b {outside}/twin").expect(0);
    fixture.plan(serde_json::json!({"write": ["src/"]}), &[("exec", "echo run > src/b")]);
    fixture.approve().planlock(&["preview", "plan.json"]).expect(0);
    fixture.planlock(&["merge", "run_1"]).expect(0);
    fixture.bare("cat src/b {outside}/twin").prints("run\nb");
    assert_eq!(fixture.read(recovered(&fixture, "run_1").join("src/b")), "b\n");
}
