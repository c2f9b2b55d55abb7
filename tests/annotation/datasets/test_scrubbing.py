import base64
import json
import random
import socket

import pytest

from annotation.kinds import Pivot
from memory.scrubbing.scrubber import Scrubber
from tests.support.datasets import PlainEngine, asked, export, label, rating, reviewed, run_of
from tests.support.turns import calls, says, turns_of, user

# Made-up keys, joined here so that no scanner takes this file for a leak.
BODY = "q7Lm2Xv9Rt4Bn8Kc1Zp6Hw3Yd5Fg0Js7Ua2Ee9Io"
AWS = "AKIA" + "Q7LM2XV9RT4BN8KC"
GITHUB = "ghp_" + BODY[:36]
HEX = "3f2b8c1e9d4a4e7b" + "8a6f0c5d2e1b7a94"
JWT = "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxMjMifQ." + BODY
PEM = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{BODY}\n{BODY[::-1]}\n-----END RSA PRIVATE KEY-----"


def scrubbed(text, seen_in=None, emails=False):
    scrubber = Scrubber(credentials=True, emails=emails)
    scrubber.search([seen_in or text])
    return scrubber.clean(text)


def as_go_writes_json(text):
    return json.dumps({"output": text}).replace("&", "\\u0026").replace("/", "\\/")


WRAPS = [
    str,
    json.dumps,
    lambda text: json.dumps(json.dumps({"output": f"{text}\nok"})),
    as_go_writes_json,
    lambda text: f"İstanbul 配置\n{text}\nok",
]


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        (f"the id is {AWS}.", AWS[4:]),
        (f"aws_secret_access_key = {BODY}", BODY[:12]),
        (f"git clone https://{GITHUB}@example.com/a.git", BODY[:12]),
        ("glpat-" + BODY[:20], BODY[:12]),
        ("sk-ant-" + f"api03-{BODY}", BODY[:12]),
        ("sk-" + f"proj-{BODY}", BODY[:12]),
        ("hf_" + BODY[:34], BODY[:12]),
        ("sk_live_" + BODY, BODY[-12:]),
        ("xoxb-" + f"1234567890-1234567890-{BODY[:24]}", BODY[:12]),
        (f"Authorization: Bearer {BODY}", BODY[:12]),
        (f"cookie {JWT}", BODY[-12:]),
        (PEM, BODY[:12]),
        (PEM, BODY[::-1][:12]),
        ("postgres://app:hunter2x@db.example.com/app", "hunter2x"),
        ('{"user": "a", "password": "tiger"}', "tiger"),
        ('{"api_key": "one-4-all", "client_secret": "two-4-all"}', "two-4-all"),
        ("export DB_PASSWORD=s3cr3t!pw", "s3cr3t!pw"),
        ("DB_PASSWORD=pa$$w0rd&more", "more"),
        ("DB_PASSWORD=$tr0ng&Long=er", "Long"),
        ("DB_PASSWORD=Xk9(mP2;v#Q", "v#Q"),
        ("DB_PASSWORD=correcthorse", "horse"),
        ("DB_PASSWORD={Xk9}tiger", "tiger"),
        ("DB_PASSWORD=-Xk9tiger", "tiger"),
        ("DB_PASSWORD=SUPERSECRET", "SUPER"),
        ("db_password: correct_horse_battery", "horse"),
        ('smtp_pass = "tiger"', "tiger"),
        ("define('DB_PASSWORD', 'tiger');", "tiger"),
        ("The password for the db is Tiger42x.", "Tiger42x"),
        ('mysql -e "show tables;" -uroot -ptiger', "tiger"),
        (f"AWS_SESSION_TOKEN={BODY}", BODY[-12:]),
        (f"Cookie: theme=dark; sessionid={HEX}", HEX[-12:]),
        (f"git clone https://{HEX}@git.example.com/a", HEX[-12:]),
        ("DB_PASSWORD=my_own_tiger", "tiger"),
        ("DB_PASSWORD='two tigers'", "tigers"),
        ("     3→DB_PASS=tiger", "tiger"),
        ("PGPASSWORD=tiger psql -h db", "tiger"),
        ("MYSQL_PWD=tiger", "tiger"),
        ("DB_PASSWORD_PROD=tiger42", "tiger"),
        ("SECRET_KEY = 'django-insecure-)a#b$c&tiger'", "tiger"),
        ("  POSTGRES_PASSWORD: tiger", "tiger"),
        ("[client]\npassword = tiger", "tiger"),
        ("spring.datasource.password=tiger", "tiger"),
        ("Server=db;User Id=sa;Password=tiger;Database=app", "tiger"),
        ("host=db password=tiger dbname=app", "tiger"),
        ('password: str = "tiger"', "tiger"),
        ('os.getenv("DB_PASSWORD", "tiger")', "tiger"),
        ("- name: DB_PASSWORD\n  value: tiger", "tiger"),
        ("ENV DB_PASSWORD tiger", "tiger"),
        ('{"contraseña": "tigre-ñ4"}', "tigre"),
        ("<password>tiger</password>", "tiger"),
        ("My password is Tiger42!", "Tiger42"),
        ("redis://:tiger@cache:6379/0", "tiger"),
        ("amqp://app:p@ss$tiger@mq/", "tiger"),
        ("mysql://app:a/b+tiger@db/app", "tiger"),
        ("mysql -u root -ptiger app", "tiger"),
        ("mysqldump -h db \\\n  -p'ti ger&1' app", "ger"),
        ("login --password tiger --verbose", "tiger"),
        ("login --password=ti$ger", "ger"),
        ('["login", "--password", "tiger"]', "tiger"),
        ("curl -u admin:tiger https://api.example.com", "tiger"),
        ("curl -sS https://api.example.com --user 'admin:ti ger'", "ger"),
        ("sshpass -p tiger ssh box", "tiger"),
        ("docker login -u me -p tiger", "tiger"),
        ("redis-cli -h cache -a tiger ping", "tiger"),
        ("echo 'root:tiger' | chpasswd", "tiger"),
        ("CREATE USER app IDENTIFIED BY 'tiger';", "tiger"),
        ("machine box login me password tiger", "tiger"),
        ('get(url, auth=("me", "tiger"))', "tiger"),
        ("Authorization: Basic YWRtaW46dGlnZXI=", "YWRtaW46"),
        (f"AZURE_OPENAI_KEY={HEX}", HEX[-12:]),
        (f'{{"Ocp-Apim-Subscription-Key": "{HEX}"}}', HEX[-12:]),
        (f"AccountKey={BODY}/{BODY[::-1]}==;EndpointSuffix=core", BODY[::-1][-12:]),
        (f"SESSION_SECRET={'Zk3' * 400}{BODY}", BODY[-12:]),
        (f"use dop_v1_{HEX}{HEX[::-1]} for it", HEX[:12]),
        (f"use shpat_{HEX} for it", HEX[:12]),
        (f"cookie eyJhbGciOiJIUzI1NiJ9.eyJ{'zdWIiOiIx' * 900}.{BODY}", BODY[-12:]),
        (
            f"client-key-data: {base64.b64encode(PEM.encode()).decode()}",
            base64.b64encode(PEM.encode()).decode()[80:92],
        ),
    ],
)
def test_a_credential_is_removed(text, secret):
    for wrap in WRAPS:
        result = scrubbed(wrap(text))
        assert secret not in result
        assert "[CREDENTIAL]" in result
    json.loads(json.loads(scrubbed(WRAPS[2](text))))


def key_lines(size):
    body = base64.b64encode(random.Random(size).randbytes(size)).decode()
    return [body[start : start + 64] for start in range(0, len(body), 64)]


@pytest.mark.parametrize("size", [1190, 1153, 1158])
@pytest.mark.parametrize(
    "line",
    [
        "{number:>6}→{text}\n",
        "{number:>6}\t{text}\n",
        "\t\t{text}\r\n",
        '    "{text}\\n" +\n',
        "  '{text}',\n",
        "+{text}\n",
        "# {text}\n",
        "deploy/keys/server.pem-{number}-{text}\n",
        "{text} ",
    ],
)
def test_a_private_key_goes_however_its_lines_are_shown(line, size):
    body = key_lines(size)
    lines = ["-----BEGIN RSA " + "PRIVATE KEY-----", *body, "-----END RSA PRIVATE KEY-----"]
    for part in (lines, lines[:9], lines[-9:]):
        shown = "".join(line.format(number=n, text=text) for n, text in enumerate(part, 995))
        for wrap in WRAPS:
            result = scrubbed(wrap(shown)).replace("\\", "")
            assert [text for text in body if text[:12] in result or text[-12:] in result] == []


def test_a_certificate_beside_a_key_is_kept():
    certificate = "\n".join(["-----BEGIN CERTIFICATE-----", *key_lines(600), "-----END CERT"])
    assert scrubbed(f"{certificate}\n{PEM}\n{certificate}").count(certificate) == 2


@pytest.mark.parametrize(
    "text",
    [
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 paid by credit_card_4421486",
        "id 3f2b8c1e-9d4a-4e7b-8a6f-0c5d2e1b7a94, see task-force-2024-planning-and-review-notes",
        'password = get_password(user1)\napi_key = "${API_KEY}"\nsecret: "<your secret>"',
        "Reset the password: it takes 5 minutes. Write to mia@example.com.",
        "def login(password: str, token=None):\n    self.password = password\n    f(secret=secret)",
        'password = input("Password: ") or settings.DEFAULT\nPASSWORD=$DB_PASSWORD\nPWD=/app',
        "PASS: test_login\nFAIL_TO_PASS: test_a2\nfirst_pass = True\nmax_tokens=4096",
        f'{{"key": "{HEX}", "cache_key": "{HEX}", "next_page_token": "{HEX}"}}',
        "mysql -u root -p app; mkdir -pv out; usage: login --password PASSWORD",
        "http://localhost:8000/users/@me and PASSWORD_FILE=/run/secrets/db",
    ],
)
def test_ids_code_and_prose_are_kept(text):
    assert scrubbed(text) == text


def test_a_password_that_is_also_a_word_goes_only_where_it_is_a_password():
    assert scrubbed('Run the test with password="test".') == (
        'Run the test with password="[CREDENTIAL]".'
    )


def test_a_key_that_a_prompt_clipped_is_still_removed():
    assert scrubbed(f"a {GITHUB[:20]} […] {GITHUB[-14:]} b", seen_in=GITHUB) == (
        "a [CREDENTIAL] […] [CREDENTIAL] b"
    )


def test_a_password_that_is_a_word_goes_from_a_calls_arguments_and_from_a_summary():
    scrubber = Scrubber()
    scrubber.search(['login({"password": "tiger", "pet": "tiger"})'])

    assert scrubber.clean([{"password": "tiger", "pet": "tiger"}, "login(password=tiger)"]) == [
        {"password": "[CREDENTIAL]", "pet": "tiger"},
        "login(password=[CREDENTIAL])",
    ]


def test_each_address_has_one_stand_in_however_it_is_written():
    mia, bob = (scrubbed(f"{name}@gmail.com", emails=True) for name in ("mia.li+1", "bob"))
    text = "To:\nMia.Li+1@Gmail.com, <bob@gmail.com>, 请联系bob@gmail.com, 'mia.li+1@gmail.com'."
    expected = f"To:\n{mia}, <{bob}>, 请联系{bob}, '{mia}'."

    assert mia != bob
    assert mia.endswith("@example.com")
    assert scrubbed(text, emails=True) == scrubbed(expected, emails=True) == expected
    assert json.loads(scrubbed(json.dumps(text), emails=True)) == expected
    assert scrubbed("?to=bob%40gmail.com", emails=True) == f"?to={bob.replace('@', '%40')}"


def test_reserved_domains_and_what_only_looks_like_an_address_are_kept():
    text = (
        "a@example.com b@mail.example.org c@shop.test d@x.invalid git@github.com:a/b logo@2x.png\n"
        "@pytest.fixture\n+@app.route\nhttps://me@host.com/a react@18.2.0 a@np.eye(3)"
    )
    for wrap in WRAPS[:3]:
        assert scrubbed(wrap(text), emails=True) == wrap(text)


def test_an_export_replaces_an_address_alike_in_prompt_and_reminder_unless_told_not_to():
    run = run_of(turns_of(user("I am mia@gmail.com."), says("Hello."), says("Who are you?")))
    run = reviewed(run, label(Pivot(reminder="She is mia@gmail.com."), turn=2))
    stand_in = scrubbed("mia@gmail.com", emails=True)

    [row], _ = export(run, silence_ratio=0)

    assert "gmail" not in json.dumps(row)
    assert stand_in in row["prompt"][-1]["content"]
    assert stand_in in row["completion"][0]["content"]
    assert "mia@gmail.com" in json.dumps(export(run, scrub_emails=False)[0])


def test_a_credential_in_a_reviewers_question_goes_from_the_prompt():
    run = run_of(engine=(engine := PlainEngine("extractive")))
    recall = asked(run, engine, f"Did parcel2x need {GITHUB}?")

    [row], _ = export(reviewed(run, label(rating(9), event=recall)))

    assert "Did parcel2x need [CREDENTIAL]?" in row["prompt"][-1]["content"]


def test_a_password_goes_from_prompt_and_reminder_without_any_connection(monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    config = calls("read", f'password = "horse-9-staple"\nid = {AWS}')
    run = run_of(turns_of(user("Deploy."), config, says("Which login?")))
    run = reviewed(run, label(Pivot(reminder="Log in with horse-9-staple."), turn=2))

    for kind in ("sft", "dpo", "rl", "labels"):
        rows, manifest = export(run, kind=kind)
        assert "horse-9-staple" not in json.dumps(rows)
        assert AWS not in json.dumps(rows)
        assert manifest.scrubbed
    assert AWS in json.dumps(export(run, scrub_credentials=False)[0])


def test_a_long_name_with_a_digit_at_its_end_is_read_and_kept():
    name = "test_the_user_can_reset_a_password_when_the_token_has_expired_and_is_not_yet_used_v2"
    assert scrubbed(f"def {name}():") == f"def {name}():"
