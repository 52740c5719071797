use base64::{Engine, prelude::BASE64_STANDARD};
use rstest::rstest;
use serde_json::{Value, json};

use super::*;

fn taught() -> Redactor {
    let redactor = Redactor::default();
    redactor.learn_json(&json!([
        {
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db", "namespace": "payments"},
            "data": {"a": BASE64_STANDARD.encode("from-the-data\n")},
            "stringData": {"b": "s3cr3t-pass", "c": "two\nlines", "d": 20240229, "e": "root", "f": "payments"},
            "stringdata": {"g": "it's a&b?c", "username": "postgres", "port": "5432"},
        },
        {"kind": "Service", "metadata": {"name": "postgres-db"}, "spec": {"ports": [{"port": 5432}]}},
    ]));
    redactor
}

#[rstest]
#[case::plain("login s3cr3t-pass failed", "login <withheld> failed")]
#[case::base64("czNjcjN0LXBhc3M=", "<withheld>")]
#[case::decoded("x=from-the-data;", "x=<withheld>;")]
#[case::quoted(r#"got "two\nlines""#, r#"got "<withheld>""#)]
#[case::by_a_shell(r"+ echo 'it'\''s a&b?c'", "+ echo '<withheld>'")]
#[case::in_a_url("GET /?q=it%27s+a%26b%3Fc", "GET /?q=<withheld>")]
#[case::within_base64(&BASE64_STANDARD.encode("u:s3cr3t-pass"), "dTpz<withheld>cw==")]
#[case::with_a_slash("pg://u:a/b+c@db", "pg://u:<withheld>@db")]
#[case::number("invalid value 20240229", "invalid value <withheld>")]
#[case::short_word("user root, not root-ca or chroot", "user <withheld>, not root-ca or chroot")]
#[case::cut_short(&clip("it said s3cr3t-pass", 15), "it said <withheld>…")]
#[case::names("Service payments/postgres-db, port 5432", "Service payments/postgres-db, port 5432")]
fn a_learnt_value_is_withheld_however_it_is_spelt(#[case] text: &str, #[case] expected: &str) {
    assert_eq!(taught().text(text), expected);
}

/// `X` marks the credential.
#[rstest]
fn a_credential_in_a_text_is_withheld_and_learnt(
    #[values(
        "export DB_PASS=X && run",
        "AWS_SECRET_ACCESS_KEY='X'",
        "JWT_SECRET=X",
        "STRIPE_KEY=X",
        "run --db-password=X --verbose",
        "run --token X",
        r#"["--api-key", "X"]"#,
        "user=app pwd=X",
        "DBPASS=X",
        "GRPC_PASSWORD=X",
        "DB_PASSWORD_STAGING=X",
        "GITHUB_PAT=X",
        "redis-server --requirepass X",
        "port 6379\nmasterauth X\n",
        "<password>X</password>",
        "password: >-\n  X\nuser: a",
        "CREATE USER app PASSWORD 'X';",
        "mysql -u app -pX shop",
        "Server=db;Password=X;Pooling=true",
        "db:\n  password: X # ours\n  host: a",
        "[db]\npassword = X",
        "api_keys: [X]",
        "passwords = ['$FIRST', 'X']",
        "{\"apiKeys\": [\n  \"X\"\n]}",
        "api_keys:\n  - $FIRST # ours\n  - X\nport: 1",
        r#"{"clientSecret": "X", "id": 1}"#,
        r#"{\"token\":\"X\"}"#,
        "- helm: {set: {x.password: X, a: b}}",
        "- {name: DB_PASSWORD, value: X}",
        "curl -H 'X-Api-Key: X' there",
        "sent Cookie: X",
        "Authorization: Bearer X",
        "http://a.test/v1?api_key=X&page=2",
        "https://ci:X@charts.test/x",
        "app:X@tcp(db:3306)/shop",
        "curl -s -u ci:X a.test",
        "helm registry login r.test -u ci -p X",
        "kubectl create secret generic a --from-literal=k=X"
    )]
    form: &str,
) {
    let marked = |value: &str| form.rsplit_once('X').map(|(before, after)| [before, value, after].concat()).unwrap();
    let redactor = Redactor::default();
    assert_eq!(redactor.text(&marked("Zq81-made.up")), marked("<withheld>"));
    assert_eq!(redactor.text(&marked("<withheld>")), marked("<withheld>"));
    redactor.learn_file("notes", &marked("Zq81-made.up"));
    assert_eq!(redactor.text("echo Zq81-made.up"), "echo <withheld>");
}

#[rstest]
#[case::jwt("t=eyJhbGciOiJSUzI1.eyJzdWIiOiJ4In0.c2ln", "t=<withheld>")]
#[case::small_letters("sent Bearer qwertzuiopasdfghj.", "sent Bearer <withheld>.")]
#[case::cut_key("k: -----BEGIN EC PRIVATE KEY-----\nMHcC", "k: <withheld>")]
#[case::encoded_key("LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCk1IY0M=", "<withheld>")]
fn a_credential_is_known_by_its_shape(#[case] text: &str, #[case] expected: &str) {
    assert_eq!(Redactor::default().text(text), expected);
}

#[rstest]
fn what_only_speaks_of_a_credential_stays(
    #[values(
        "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t",
        "failed to get token: connection refused",
        "secret \"db\" not found",
        "uses bearer authentication",
        "token:\n  - name: first\n  - name: second",
        "token: [error] it has expired",
        "--password=$DB_PASSWORD --token=$(cat t) --tls-private-key=/certs/tls.key",
        "--token-file x --password --verbose",
        "automountServiceAccountToken: false",
        "existingSecret: billing-db1",
        "credentialsSecret: billing-creds",
        "secretName: billing-db1",
        "auth: anonymous",
        "password required",
        "proxy_pass: http://old:80",
        "grpc_pass: backend-1:9000",
        "CACHE_KEY=products-v1 TOKEN_TTL=3600s PASSWORD_FILE=a1b2c3d4.txt",
        "serve --enable-auth config-v2.yaml",
        "http://a.test:8080/users/me@example.test",
        "credentials: |\n  {\"s3SecretAccessKeyName\": \"AWS_KEY_1\"}",
        "kubectl create configmap a --from-literal=k=value-1234",
        "MAX_TOKEN=4096 TOPOLOGY_KEY=kubernetes.io/hostname",
        "image: registry.test/token:1.2.3456"
    )]
    text: &str,
) {
    assert_eq!(Redactor::default().text(text), text);
}

fn pod(password: &str, reference: &str) -> Value {
    json!({
        "kind": "Pod",
        "metadata": {"name": "postgres", "labels": {"app": "postgres"}, "annotations": {"a.test/auth-secret": "elsewhere1"}},
        "spec": {"containers": [{
            "image": "postgres:16",
            "args": ["--user", "postgres", "--password", password, format!("--admin-token={password}")],
            "env": [
                {"name": "DB_PASSWORD", "value": password},
                {"name": "CERT_SECRET", "value": reference},
                {"name": "API_TOKEN", "valueFrom": {"secretKeyRef": {"name": reference, "key": "password"}}},
            ],
        }]},
    })
}

#[rstest]
fn an_object_keeps_its_names_keys_and_images(#[values("postgres", "two words", "xyz")] password: &str) {
    let (redactor, mut json) = (taught(), pod(password, "billing-db1"));
    redactor.learn_json(&json);
    let withheld = redactor.json(&mut json);
    assert_eq!(json, pod("<withheld>", "billing-db1"));
    assert_eq!(Vec::from_iter(withheld), ["Pod postgres: DB_PASSWORD", "Pod postgres: args"]);
}

#[test]
fn an_object_keeps_the_settings_that_a_secret_holds_too() {
    let redactor = Redactor::default();
    let data = json!({"username": "admin", "password": "hunter", "tier": "production", "S3_HOST": "store-1.test"});
    redactor.learn_json(&json!({"kind": "Secret", "metadata": {}, "stringData": data}));
    let map = |login: &str| json!({"kind": "ConfigMap", "metadata": {}, "data": {"login": login}});
    let mut json = map("admin hunter hunters production store-1.test");
    redactor.json(&mut json);
    assert_eq!(json, map("admin <withheld> hunters production store-1.test"));
}

#[test]
fn a_secret_can_still_be_applied() {
    let secret = |a: &str, b: &str| {
        let data = json!({"a": BASE64_STANDARD.encode(a), ".dockerconfigjson": BASE64_STANDARD.encode(b)});
        json!({"kind": "Secret", "metadata": {"name": "s"}, "data": data, "stringData": {"name": a}})
    };
    let mut json = secret("1", r#"{"auths": {}}"#);
    Redactor::default().json(&mut json);
    assert_eq!(json, secret("<withheld>", "{}"));
}

#[test]
fn a_stored_text_may_have_withheld_what_is_no_credential_and_hides_no_other_change() {
    assert!(taught().may_stand_for("<withheld>:16", "postgres:16"));
    assert!(taught().may_stand_for("a Bearer <withheld> header", "a Bearer response header"));
    assert!(taught().may_stand_for("pg://app:<withheld>@db", "pg://app:$(PASSWORD)@db"));
    assert!(!taught().may_stand_for("<withheld>:16", "postgres:17"));
    assert!(!taught().may_stand_for("<withheld>:16", "mysql:16"));
}
