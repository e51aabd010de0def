//! Files that their own tools read in spite of their form, and what is said of those that cannot be read.

use crate::{AMEND, entries};
use policy::content::{Findings, MAX_BYTES, Review};

const ROLE: &str = r#"{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "r"},
"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}"#;
const CLEAN: &str = "no RBAC role delta";

fn judge(path: &str, before: Option<&str>, after: impl AsRef<[u8]>) -> Findings {
    let mut review = Review::new(&[], &[], AMEND);
    review.file(path, path, before.map(str::as_bytes), Some(after.as_ref()));
    review.findings()
}

fn adds(findings: &Findings) -> Vec<String> {
    entries(&findings.checks).into_iter().map(|entry| entry.adds).collect()
}

fn says(findings: &Findings, line: &str) -> bool {
    findings.checks.iter().any(|check| check.evidence == [line])
}

#[test]
fn a_role_is_found_in_any_form() {
    let utf16 = format!("\u{feff}{ROLE}");
    let forms: [(&str, Vec<u8>); 12] = [
        ("a.yaml", [b"# caf\xe9\n", ROLE.as_bytes()].concat()),
        ("a.yaml", utf16.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("a.json", utf16.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("a.yaml", format!("{ROLE}\n---\nbroken: [").into()),
        ("a.yaml", format!("broken: [\n--- # next\n{ROLE}").into()),
        ("a.yaml", format!("{{\"kind\": \"Service\"}}\n{ROLE}").into()),
        ("a.json", format!("{{}}{ROLE} {{ [").into()),
        ("a.json", ROLE.replace("\"verbs", "// caf\u{e9}\n/* \u{e9} */\"verbs").replace("]}]", "],}]").into()),
        ("a.json", format!("# note\n{}", ROLE.replace('"', "'")).into()),
        ("a.yaml", format!("# note\u{2028}{ROLE}").into()),
        ("a.yaml", format!("# {{{{/*\n{ROLE}\n# */}}}}\n---\n{{{{ end }}}}").into()),
        ("a.yaml", ROLE.replace("\"rules\":", "\"rules\": !If").replace("\"get\"", "!!binary Z2V0").into()),
    ];
    for (path, bytes) in forms {
        assert_eq!(adds(&judge(path, None, &bytes)), ["get pods"], "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_broken_part_is_named_and_withholds_the_clean_line() {
    let with_broken = format!("{ROLE}\n---\nbroken: [");
    let unread = [with_broken.clone().into_bytes(), vec![0], vec![b' '; MAX_BYTES + 1]];
    for (before, after) in [Some(ROLE), None, None].into_iter().zip(unread) {
        let findings = judge("a.yaml", before, after);
        assert!(adds(&findings).is_empty() && !says(&findings, CLEAN), "{findings:#?}");
        assert!(matches!(&findings.unjudged[..], [line] if line.starts_with("a.yaml was not judged: it ")));
    }
    // The other rules could find nothing in it.
    assert!(says(&judge("a.yaml", Some(ROLE), &with_broken), "no new OAuth scopes"));
    // A role that goes while a broken part stays was deleted. One that turns into a broken part was not.
    assert_eq!(adds(&judge("a.yaml", Some(&with_broken), "---\nbroken: [")), [""; 0]);
    assert_eq!(adds(&judge("a.yaml", Some(ROLE), "kind: Service\n---\nbroken: [")), ["unreadable content"]);
}

#[test]
fn files_that_could_hold_nothing_cause_no_noise() {
    let files: [(&str, &[u8]); 4] = [
        ("a.png", b"\x89PNG\0\xff"),
        ("tsconfig.json", b"// note\n{\"exclude\": [\"a\\\\b\",],}"),
        ("notes.yaml", b"broken: ["),
        ("page.tpl", b"<p>{{ .Title }}: [</p>"),
    ];
    for (path, bytes) in files {
        let findings = judge(path, None, bytes);
        assert!(findings.unjudged.is_empty() && says(&findings, CLEAN), "{findings:#?}");
    }
}

#[test]
fn content_that_is_not_at_hand_withholds_every_clean_line() {
    let mut review = Review::new(&["hosts".to_owned()], &[], AMEND);
    assert!(["a.yaml", "a.JSON", "a.template", "hosts"].iter().all(|path| review.watches(path)));
    assert!(!review.watches("a.rs"));
    review.cannot_judge("a.yaml", "could not be opened");
    let findings = review.findings();
    assert!(findings.checks.is_empty());
    assert_eq!(findings.unjudged, ["a.yaml was not judged: it could not be opened"]);
}
