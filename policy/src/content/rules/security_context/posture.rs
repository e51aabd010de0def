//! How a pod or container departs from the defaults, in both directions. It covers the Pod Security Baseline.

use super::setting::Setting;
use crate::content::value::{entries, items, text, texts};
use crate::content::work::{LOOK_UP, Work};
use serde_json::Value;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

const PRIVILEGED: &str = "privileged: true";
const ESCALATION: &str = "allowPrivilegeEscalation: true";
const NO_SECCOMP: &str = "seccompProfile: Unconfined";
const NO_SECCOMP_ANNOTATION: &str = "seccomp annotation: unconfined";
const NO_APPARMOR: &str = "appArmorProfile: Unconfined";
const ROOT: &str = "runAsUser: 0";
const MAY_BE_ROOT: &str = "runAsNonRoot: false";

const APPARMOR_PREFIX: &str = "container.apparmor.security.beta.kubernetes.io/";
const SECCOMP_PREFIX: &str = "container.seccomp.security.alpha.kubernetes.io/";
const POD_SECCOMP: &str = "seccomp.security.alpha.kubernetes.io/pod";

const SAFE_SELINUX_TYPES: [&str; 4] = ["container_t", "container_init_t", "container_kvm_t", "container_engine_t"];
const SAFE_SYSCTLS: [&str; 12] = [
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
];
const HANDLERS: [&str; 5] =
    ["/livenessProbe", "/readinessProbe", "/startupProbe", "/lifecycle/postStart", "/lifecycle/preStop"];

/// A pod's spec, with its template's `annotations` among the fields.
pub struct Pod<'a> {
    spec: &'a Value,
    host_paths: HashMap<String, Vec<String>>,
}

#[derive(Default)]
pub struct Posture {
    granted: BTreeSet<String>,
    /// Each restriction is named by what losing it adds.
    withheld: BTreeSet<String>,
}

impl<'a> Pod<'a> {
    pub fn new(spec: &'a Value) -> Self {
        let mut host_paths: HashMap<String, Vec<String>> = HashMap::new();
        for volume in items(&spec["volumes"]) {
            let host = &volume["hostPath"];
            let paths = texts(if host.is_string() { host } else { &host["path"] });
            let paths = paths.into_iter().filter(|path| !path.is_empty() && host["enabled"] != false);
            host_paths.entry(text(&volume["name"])).or_default().extend(paths);
        }
        Self { spec, host_paths }
    }

    pub fn posture(&self, containers: &[&Value]) -> Posture {
        let mut posture = Posture::default();
        for key in ["hostNetwork", "hostPID", "hostIPC"] {
            posture.granted.extend(Setting::new(key, &self.spec[key]).grants(is_on));
        }
        posture.withhold("hostUsers: true", Setting::new("hostUsers", &self.spec["hostUsers"]).is_always(is_off));
        posture.granted.extend(self.host_paths.values().flatten().map(|path| format!("hostPath: {path}")));
        let sysctls = items(&self.spec["securityContext"]["sysctls"]).iter().flat_map(sysctl_names);
        let unsafe_ones = sysctls.map(|name| name.replace('/', ".")).filter(|name| !SAFE_SYSCTLS.contains(&&**name));
        posture.granted.extend(unsafe_ones.map(|name| format!("sysctl {name}")));
        // A patch or a values file may annotate a container that it does not list.
        let listed: BTreeSet<String> = containers.iter().map(|container| text(&container["name"])).collect();
        for (key, profile) in entries(&self.spec["annotations"]) {
            for (prefix, adds) in [(APPARMOR_PREFIX, NO_APPARMOR), (SECCOMP_PREFIX, NO_SECCOMP)] {
                let is_unlisted = key.strip_prefix(prefix).is_some_and(|name| !listed.contains(name));
                posture.grant(adds, is_unlisted && may_be_unconfined(profile));
            }
        }
        posture
    }

    pub fn posture_of(&self, container: &Value, work: &Work) -> Posture {
        let mut posture = Posture::default();
        self.add_context(&container["securityContext"], &mut posture, work);
        let (annotations, name) = (&self.spec["annotations"], text(&container["name"]));
        let apparmor = &annotations[format!("{APPARMOR_PREFIX}{name}")];
        let seccomp = annotations.get(format!("{SECCOMP_PREFIX}{name}")).unwrap_or(&annotations[POD_SECCOMP]);
        work.spend(text(apparmor).len() + text(seccomp).len());
        posture.grant(NO_APPARMOR, may_be_unconfined(apparmor));
        posture.grant(NO_SECCOMP, may_be_unconfined(seccomp));
        posture.withhold(NO_SECCOMP_ANNOTATION, !seccomp.is_null() && !may_be_unconfined(seccomp));

        for port in items(&container["ports"]) {
            posture.granted.extend(
                Setting::new("hostPort", &port["hostPort"])
                    .grants(|port| port == "true" || port.parse::<f64>().is_ok_and(|number| number != 0.0)),
            );
        }
        for handler in HANDLERS.iter().filter_map(|place| container.pointer(place)) {
            let hosts = ["httpGet", "tcpSocket"].iter().flat_map(|kind| texts(&handler[kind]["host"]));
            posture
                .granted
                .extend(hosts.filter(|host| !host.is_empty()).map(|host| format!("probe or hook host: {host}")));
        }
        for mount in items(&container["volumeMounts"]) {
            let paths = self.host_paths.get(&text(&mount["name"])).into_iter().flatten();
            if !Setting::new("readOnly", &mount["readOnly"]).is_always(|value| value == "true") {
                let paths = paths.take_while(|path| work.spend(LOOK_UP + path.len()));
                posture.granted.extend(paths.map(|path| format!("writable hostPath: {path}")));
            }
        }
        posture
    }

    fn add_context(&self, own: &Value, posture: &mut Posture, work: &Work) {
        let inherited = |key: &str| if own[key].is_null() { &self.spec["securityContext"][key] } else { &own[key] };
        let setting = |key, value| {
            // A pod's value is read again for each container.
            work.spend(items(value).iter().map(|choice| 16 + choice.as_str().map_or(0, str::len)).sum());
            Setting::new(key, value)
        };
        let escalation = setting("allowPrivilegeEscalation", &own["allowPrivilegeEscalation"]);
        let user = setting("runAsUser", inherited("runAsUser"));
        let seccomp = setting("seccompProfile", &inherited("seccompProfile")["type"]);
        let selinux = inherited("seLinuxOptions");
        let is_unconfined = |kind: &str| kind.contains("Unconfined");
        let grants = [
            setting("privileged", &own["privileged"]).grants(is_on),
            escalation.grants(is_on),
            user.grants(|user| user.split(' ').any(|user| user == "0")),
            seccomp.grants(is_unconfined),
            setting("appArmorProfile", &inherited("appArmorProfile")["type"]).grants(is_unconfined),
            setting("procMount", &own["procMount"]).grants(|kind| kind != "Default"),
            setting("hostProcess", &inherited("windowsOptions")["hostProcess"]).grants(is_on),
            setting("seLinuxOptions.type", &selinux["type"]).grants(|kind| !SAFE_SELINUX_TYPES.contains(&kind)),
            setting("seLinuxOptions.user", &selinux["user"]).grants(|_| true),
            setting("seLinuxOptions.role", &selinux["role"]).grants(|_| true),
        ];
        posture.granted.extend(grants.into_iter().flatten());

        let is_true = |value: &str| value == "true";
        let non_root = setting("runAsNonRoot", inherited("runAsNonRoot")).is_always(is_true);
        let read_only = setting("readOnlyRootFilesystem", &own["readOnlyRootFilesystem"]).is_always(is_true);
        posture.withhold(ESCALATION, escalation.is_always(is_off));
        posture.withhold(ROOT, user.is_always(|user| user.parse().is_ok_and(|id: u64| id != 0)) && !non_root);
        posture.withhold(MAY_BE_ROOT, non_root);
        posture.withhold("readOnlyRootFilesystem: false", read_only);
        posture.withhold(NO_SECCOMP, seccomp.is_always(|kind| !is_unconfined(kind)));

        let bare = |name: String| match name.contains("{{") {
            true => name,
            false => name.to_uppercase().trim_start_matches("CAP_").to_owned(),
        };
        let capabilities = |key: &str| texts(&own["capabilities"][key]).into_iter().map(bare);
        posture.granted.extend(capabilities("add").map(|name| format!("capability {name}")));
        posture.withheld.extend(capabilities("drop").map(|name| format!("undropped capability {name}")));
    }
}

/// Some charts take a map of names to values.
fn sysctl_names(sysctl: &Value) -> Vec<String> {
    let keys = entries(sysctl).map(|(key, _)| key).filter(|key| key.contains('.')).cloned();
    keys.chain(texts(&sysctl["name"])).collect()
}

fn is_off(value: &str) -> bool {
    value == "false"
}

fn is_on(value: &str) -> bool {
    value.split(' ').any(|word| word == "true")
}

fn may_be_unconfined(annotation: &Value) -> bool {
    texts(annotation).iter().any(|profile| profile.contains("unconfined") || profile.contains("{{"))
}

impl Posture {
    fn grant(&mut self, adds: &str, applies: bool) {
        self.granted.extend(applies.then(|| adds.to_owned()));
    }

    fn withhold(&mut self, adds: &str, applies: bool) {
        self.withheld.extend(applies.then(|| adds.to_owned()));
    }

    pub fn beyond<'a>(&'a self, old: &'a Self, work: &'a Work) -> impl Iterator<Item = &'a str> {
        let gained = self.granted.iter().filter(|new| !old.includes(new, work));
        gained.chain(old.withheld.iter().filter(|gone| !self.stands_for(gone))).map(String::as_str)
    }

    fn includes(&self, wanted: &str, work: &Work) -> bool {
        let has = |held: &str| self.granted.contains(held);
        if let Some((mode, path)) = wanted.split_once("hostPath: ").filter(|(_, path)| !path.contains("..")) {
            let mut folders = Path::new(path).ancestors().take_while(|_| work.spend(path.len()));
            return folders
                .any(|folder| ["", "/"].iter().any(|end| has(&format!("{mode}hostPath: {}{end}", folder.display()))));
        }
        let is_capability = wanted.starts_with("capability ");
        has(wanted)
            || (is_capability && has("capability ALL"))
            || (has(PRIVILEGED) && (is_capability || [ESCALATION, NO_SECCOMP, NO_APPARMOR].contains(&wanted)))
    }

    fn stands_for(&self, gone: &str) -> bool {
        let keeps = |kept: &str| self.withheld.contains(kept);
        keeps(gone)
            || (gone.starts_with("undropped ") && keeps("undropped capability ALL"))
            || (gone == ROOT && keeps(MAY_BE_ROOT))
            || (gone == NO_SECCOMP_ANNOTATION && (keeps(NO_SECCOMP) || self.granted.contains(NO_SECCOMP)))
    }
}
