//! Each value leads back to the line that made it, or to its line in the rendering.

use rstest::rstest;

use super::trace::Tracer;
use crate::model::{SourceFile, chart::ChartSource};

const TEMPLATE: &str = r#"{{- if .Values.on }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "shop.name" . }}
  labels:
    {{- include "shop.labels" . | nindent 4 }}
spec:
  ports:
    - {port: 80}
    {{- range .Values.ports }}
    - name: {{ .name | quote }}
      port: {{ .port }}
    {{- end }}
  {{- with .Values.selector }}
  selector:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if .Values.local }}
  type: {{ .Values.one }}
  {{- else }}
  type: {{ .Values.other }}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "shop.name" . }}-admin
spec:
  sessionAffinityConfig:
  {{- toYaml .Values.selector | nindent 2 }}
  externalName: |
    a {{ .Values.b }}
    c: d
{{ tpl (.Files.Get "files/more.yaml") . }}
{{- end }}
"#;
const HELPERS: &str =
    "{{- define \"shop.name\" }}shop{{ end }}\n{{/* a: b */}}\n{{- define \"shop.labels\" -}}\napp: shop\n{{- end }}\n";
const RENDERED: &str = "apiVersion: v1
kind: Service
metadata:
  name: shop
  labels:
    app: shop
spec:
  ports:
    - {port: 80}
    - name: \"a\"
      port: 81
    - name: \"b\"
      port: 82
  selector:
    tier: web
    zone: east
  type: NodePort
---
apiVersion: v1
kind: Service
metadata:
  name: shop-admin
spec:
  sessionAffinityConfig:
  tier: web
  externalName: |
    a b
    c: d
---
apiVersion: v1
data:
  mode: fast
  size: '3'
  zone: other
kind: ConfigMap
metadata:
  name: more
";

#[rstest]
#[case::literal_or_action("{{ if .Values.a }}\n  user: 0\n{{ else }}\n  user: {{ .Values.b }}\n{{ end }}")]
#[case::literal_or_values("{{ if .Values.c }}\n  user: 0\n{{ else }}\n{{ toYaml .Values.a }}\n{{ end }}")]
#[case::one_of_two_values("{{ toYaml (default .Values.a .Values.b) }}")]
fn what_only_helm_can_tell_keeps_its_rendered_line(#[case] data: &str) {
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n";
    let files =
        [("templates/a.yaml", format!("{head}{data}")), ("values.yaml", "a:\n  user: 0\nb:\n  user: 0\n".into())];
    let files = files.map(|(path, text): (_, String)| (path.into(), text.into_bytes().into())).into();
    let source = ChartSource { name: "shop".into(), files, ..ChartSource::default() };
    let objects = Tracer::new(&source).objects("name/templates/a.yaml", &format!("{head}  user: 0\n")).unwrap();
    assert_eq!(objects[0].source_at("/data/user").unwrap().to_string(), "shop/templates/a.yaml (rendered):6");
}

#[rstest]
#[case::literal(0, "/kind", "shop/templates/a.yaml:3")]
#[case::action(0, "/metadata/name", "shop/templates/a.yaml:5")]
#[case::helper(0, "/metadata/labels/app", "shop/templates/_helpers.tpl:4")]
#[case::flow(0, "/spec/ports/0/port", "shop/templates/a.yaml:10")]
#[case::second_turn_of_a_range(0, "/spec/ports/2/port", "shop/templates/a.yaml:13")]
#[case::own_values(0, "/spec/selector/tier", "shop/values.yaml:2")]
#[case::users_values(0, "/spec/selector/zone", "mine.yaml:3")]
#[case::either_branch(0, "/spec/type", "shop/templates/a.yaml (rendered):17")]
#[case::second_document(1, "/metadata/name", "shop/templates/a.yaml:28")]
#[case::indented_too_little(1, "/spec/tier", "shop/templates/a.yaml:31")]
#[case::block(1, "/spec/externalName", "shop/templates/a.yaml:32")]
#[case::file(2, "/data/mode", "shop/files/more.yaml:6")]
#[case::patch(2, "/data/size", "shop/files/patch.yaml:5")]
#[case::replaced_on_the_way(2, "/data/zone", "shop/templates/a.yaml (rendered):34")]
fn a_value_is_traced(#[case] object: usize, #[case] pointer: &str, #[case] expected: &str) {
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: more\ndata:\n";
    let files = [
        ("templates/a.yaml", TEMPLATE.into()),
        ("templates/_helpers.tpl", HELPERS.into()),
        ("values.yaml", "selector:\n  tier: web\n  zone: west\n".into()),
        ("files/more.yaml", format!("{head}  mode: fast\n  size: '1'\n  zone: own\n")),
        (
            "files/patch.yaml",
            format!("{}  size: {{{{ .Values.size | quote }}}}\n", head.replace("apiVersion: v1\n", "")),
        ),
        ("examples/more.yaml", format!("{head}  zone: other\n")),
    ];
    let source = ChartSource {
        name: "shop".into(),
        files: files.map(|(path, text): (_, String)| (path.into(), text.into_bytes().into())).into(),
        values: vec![SourceFile::new("mine.yaml", "# Ours\nselector:\n  zone: east\n")],
        ..ChartSource::default()
    };
    let objects = Tracer::new(&source).objects("name/templates/a.yaml", RENDERED).unwrap();
    assert_eq!(objects[object].source_at(pointer).unwrap().to_string(), expected);
}
