"""Credentials that their own shape gives away, wherever they stand."""

from memspace.privacy.rule import Need, Rule

_BASE62 = "[A-Za-z0-9]"
_BASE64 = "[A-Za-z0-9+/=]"
_URL_SAFE = r"[\w-]"
_DOTTED = r"[\w.-]*[\w-]"
_HEX = "[0-9a-fA-F]"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_X_TOKEN = "A" * 21 + "<a30>%3D<a50>"


def _vendor(kind: str, prefix: str, body: str, example: str) -> Rule:
    """Lengths are lower bounds, well under the real ones: vendors lengthen tokens, and logs cut
    them short. The counter-example is the placeholder that a manual would print."""
    placeholder = example.partition("<")[0] + "x" * 40
    pattern = f"(?P<value>(?:{prefix}){body})"
    return Rule(kind, Need.NOT_A_NAME, f"(?:{prefix})[+-z]{{8}}", pattern, example, placeholder)


def _prefixed(kind: str, prefix: str, example: str) -> Rule:
    return _vendor(kind, prefix, _URL_SAFE + "{16,}=*", example)


def _marked(kind: str, mark: str, shape: str, example: str, counter_example: str) -> Rule:
    return Rule(kind, Need.TOKEN, mark, f"(?P<value>{shape})", example, counter_example)


# Where two rules match the same text, the earlier one names it.
VENDOR_RULES = (
    _prefixed("memspace-token", "memspace_tk1_", "memspace_tk1_<w150>"),
    # Code hosts, registries and CI
    _vendor("github-token", "gh[pousr]_", _BASE62 + "{16,}", "ghp_<a36>"),
    _prefixed("github-token", "github_pat_", "github_pat_<a22>_<a59>"),
    _vendor(
        "gitlab-token",
        r"gl(?:pat|dt|rt|ptt|cbt|ft|oas|soat|imt|agent)-|GR1348941",
        _URL_SAFE + r"{16,}(?:\.\w\w\.\w+)?",
        "glpat-<w20>",
    ),
    _vendor("atlassian-token", "AT[AC]TT3|ATBB", r"[\w=-]{24,}", "ATATT3<w150>=<u8>"),
    _prefixed("sourcegraph-token", r"\bsgp_", "sgp_<h16>_<h40>"),
    _vendor("npm-token", "npm_", _BASE62 + "{24,}", "npm_<a36>"),
    _prefixed("pypi-token", "pypi-Ag", "pypi-Ag<w120>"),
    _prefixed("rubygems-key", "rubygems_", "rubygems_<h48>"),
    _vendor("crates-token", r"\bcio", _BASE62 + r"{32}\b", "cio<a32>"),
    _vendor("nuget-key", r"\boy2", "[a-z0-9]{40,}", "oy2<l43>"),
    _prefixed("clojars-token", "CLOJARS_", "CLOJARS_<h60>"),
    _prefixed("docker-token", "dckr_[po]at_", "dckr_pat_<w27>"),
    _prefixed("jfrog-token", r"\bAKCp|\bcmVmdGtu", "AKCp<a69>"),
    _prefixed("circleci-token", "CCIP(?:AT|RJ)_", "CCIPAT_<a22>_<h40>"),
    _prefixed("buildkite-token", r"\bbk(?:ua|ct|aa)_", "bkua_<h40>"),
    _prefixed("sonar-token", r"\bsq[upa]_", "squ_<h40>"),
    # Clouds and hosting
    _vendor("aws-access-key", "A[KS]IA|ABIA|ACCA", r"[A-Z0-9]{16}\b", "AKIA<u16>"),
    _vendor("aws-session-token", "IQoJb3JpZ2lu|FwoGZXIvYXdz", _BASE64 + "+", "IQoJb3JpZ2lu<b200>"),
    _vendor("aws-bedrock-key", r"\bABSK", _BASE64 + "{60,}", "ABSK<b120>"),
    _prefixed("google-api-key", r"\bAIza", "AIza<w35>"),
    _prefixed("google-client-secret", "GOCSPX-", "GOCSPX-<w28>"),
    _vendor("google-oauth-token", r"\bya29\.|\b1//0|\b4/0A", _DOTTED, "ya29.<w120>"),
    _vendor("alibaba-access-key", r"\bLTAI", _BASE62 + "{12,}", "LTAI<a20>"),
    _prefixed("tencent-secret-id", r"\bAKID", "AKID<a32>"),
    _prefixed("yandex-key", r"\bAQVN|\by0_", "AQVN<w36>"),
    _prefixed("digitalocean-token", r"\bdo[por]_v1_", "dop_v1_<h64>"),
    _prefixed("heroku-key", "HRKU-", "HRKU-<w60>"),
    _vendor("fly-token", r"\bfm[12][ar]?_|\bfo1_", r"[\w+/=-]{30,}", "fm2_<b120>"),
    _prefixed("netlify-token", r"\bnf[pcoub]_", "nfp_<a36>"),
    _prefixed("vercel-token", r"\bvc[pikar]_|vercel_blob_rw_", "vcp_<a56>"),
    _prefixed("render-key", r"\brnd_", "rnd_<a28>"),
    _prefixed("tailscale-key", "tskey-", "tskey-auth-<a12>-<a32>"),
    _prefixed("pulumi-token", r"\bpul-", "pul-<h40>"),
    _prefixed("openshift-token", "sha256~", "sha256~<w43>"),
    _vendor("harness-token", r"\b[ps]at\.", r"[\w-]{22}\.\w{24}\.\w+", "pat.<a22>.<h24>.<a20>"),
    _vendor("zoho-token", r"\b1000\.", _HEX + r"{32}\.\w+", "1000.<h32>.<h32>"),
    _vendor("amazon-token", r"\bAtz[ar]\|", _URL_SAFE + "{40,}", "Atzr|<w120>"),
    _vendor("cloudflare-token", "eyJhIjoi", _BASE64 + "{100,}", "eyJhIjoi<a150>"),
    _vendor("modal-secret", r"\bas-", _BASE62 + r"{22}\b", "as-<a22>"),
    # Secret stores
    _prefixed("vault-token", r"\bhv[sbr]\.", "hvs.<w90>"),
    _vendor("doppler-token", r"\bdp\.(?:st|pt|ct|sa|scim|audit)\.", _DOTTED, "dp.st.dev.<a43>"),
    _prefixed("1password-token", "ops_eyJ", "ops_eyJ<a200>"),
    _prefixed("age-key", "AGE-SECRET-KEY-1", "AGE-SECRET-KEY-1<u58>"),
    _vendor(
        "infisical-token", r"\bst\.[0-9a-f]{8}-", r"[\w-]{27}\." + _DOTTED, "st.<h8>-<w27>.<h32>"
    ),
    # Models
    _prefixed("anthropic-key", r"sk-ant-", "sk-ant-api03-<w95>"),
    _prefixed("openrouter-key", r"sk-or-v1-", "sk-or-v1-<h64>"),
    _prefixed("langfuse-key", r"\bsk-lf-", "sk-lf-<h8>-<h4>-<h4>-<h4>-<h12>"),
    _prefixed("openai-key", r"\bsk-", "sk-proj-<w120>"),
    _prefixed("huggingface-token", r"\bhf_|\bapi_org_", "hf_<a34>"),
    _prefixed("groq-key", r"\bgsk_", "gsk_<a52>"),
    _prefixed("xai-key", r"\bxai-", "xai-<a80>"),
    _prefixed("perplexity-key", r"\bpplx-", "pplx-<a48>"),
    _prefixed("replicate-token", r"\br8_", "r8_<a37>"),
    _prefixed("nvidia-key", "nvapi-", "nvapi-<w64>"),
    _prefixed("cerebras-key", r"\bcsk-", "csk-<l48>"),
    _prefixed("fireworks-key", r"\bfw_", "fw_<a24>"),
    _prefixed("pinecone-key", r"\bpcsk_", "pcsk_<a6>_<a62>"),
    _prefixed("langsmith-key", "lsv2_(?:pt|sk)_", "lsv2_pt_<h32>_<h10>"),
    _prefixed("tavily-key", "tvly-", "tvly-<a32>"),
    _vendor("firecrawl-key", r"\bfc-", _HEX + r"{32}\b", "fc-<h32>"),
    _prefixed("together-key", "tgp_v1_", "tgp_v1_<w43>"),
    # Payments and shops
    _prefixed("stripe-key", r"[sr]k_(?:live|test|prod)_", "sk_live_<a40>"),
    _vendor("webhook-secret", "whsec_", _BASE64 + "{20,}", "whsec_<a32>"),
    _prefixed("square-token", "sq0(?:atp|csp)-", "sq0atp-<w22>"),
    _vendor("square-token", r"\bEAAA", _URL_SAFE + "{60,}", "EAAA<w60>"),
    _prefixed("shopify-token", "shp(?:at|ca|pa|ss)_", "shpat_<h32>"),
    _prefixed("flutterwave-key", "FLWSECK(?:_TEST)?-", "FLWSECK-<h32>-X"),
    _prefixed("mercadopago-token", "APP_USR-", "APP_USR-<d16>-<d6>-<h32>-<d9>"),
    _prefixed("shippo-token", "shippo_(?:live|test)_", "shippo_live_<h40>"),
    _prefixed("easypost-key", r"\bEZ[AT]K", "EZAK<a54>"),
    _prefixed("plaid-token", "access-(?:sandbox|production)-", "access-sandbox-<h8>-<h4>-<h20>"),
    _vendor(
        "braintree-token",
        r"access_token\$(?:production|sandbox)\$",
        r"\w+\$\w+",
        "access_token$production$<l16>$<h32>",
    ),
    _vendor("razorpay-key", "rzp_(?:live|test)_", _BASE62 + "{14,}", "rzp_live_<a14>"),
    _vendor("woocommerce-key", r"\bc[ks]_[0-9a-f]{4}", _HEX + r"{36}\b", "cs_<h40>"),
    # Messages
    _vendor("slack-token", r"(?:xoxe\.)?xox[abcdeoprs]-|\bxapp-", r"[\w%-]{16,}", "xoxb-<a40>"),
    _vendor("sendgrid-key", r"\bSG\.", r"[\w-]{16,}\.[\w-]+", "SG.<w22>.<w43>"),
    _vendor("twilio-key", r"\bSK", _HEX + r"{32}\b", "SK<h32>"),
    _vendor("mailgun-key", r"\bkey-", r"[a-z0-9]{32}\b", "key-<h32>"),
    _prefixed("brevo-key", "x(?:key|smtp)sib-", "xkeysib-<h64>-<a16>"),
    _vendor("resend-key", r"\bre_", _BASE62 + "{8}_" + _BASE62 + "{20,}", "re_<a8>_<a24>"),
    _vendor("meta-token", r"\bEAA[B-Za-z]", _BASE62 + r"{56,}", "EAAG<a120>"),
    _vendor("twitter-token", "A{21}[A-Za-z0-9]", r"[A-Za-z0-9]*%(?:2[BF]|3D)[\w%]+", _X_TOKEN),
    _vendor("mailersend-token", r"\bmlsn\.", _HEX + "{32,}", "mlsn.<h64>"),
    _vendor("klaviyo-key", r"\bpk_[0-9a-f]{4}", _HEX + r"{30}\b", "pk_<h34>"),
    # Data and monitoring
    _vendor("databricks-token", r"\bdapi", _HEX + r"{32}(?:-\d)?", "dapi<h32>"),
    _prefixed("supabase-key", r"\bsbp_|sb_secret_", "sbp_<h40>"),
    _prefixed("planetscale-token", "pscale_(?:tkn|pw|oauth)_", "pscale_pw_<w43>"),
    _vendor("neon-key", r"\bnpg_|\bnapi_", _BASE62 + "{12,}", "npg_<a16>"),
    _vendor("aiven-password", "AVNS_", _URL_SAFE + "{12,}", "AVNS_<w19>"),
    _prefixed("prefect-key", r"\bpn[ub]_", "pnu_<a36>"),
    _vendor("grafana-token", r"\bglsa_|\bglc_|eyJrIjoi", r"[\w+/=]{24,}", "glsa_<a32>_<h8>"),
    _vendor("sentry-token", "sntry[sua]_", r"[\w+/=]{24,}", "sntryu_<h64>"),
    _prefixed("newrelic-key", r"\bNR(?:AK|AA|II|IQ|RA)-", "NRAK-<u27>"),
    _vendor("dynatrace-token", r"\bdt0[cs]\d\d\.", _DOTTED, "dt0c01.<u24>.<u64>"),
    _prefixed("posthog-key", r"\bph[xs]_", "phx_<a43>"),
    _vendor("mapbox-token", r"\b[st]k\.eyJ", _DOTTED, "sk.eyJ<w60>.<w22>"),
    _vendor("launchdarkly-key", r"\bsdk-", _UUID, "sdk-<h8>-<h4>-<h4>-<h4>-<h12>"),
    _vendor("axiom-token", r"\bxa[ap]t-", _UUID, "xaat-<h8>-<h4>-<h4>-<h4>-<h12>"),
    _vendor("planet-key", r"\bPLAK", _BASE62 + "{28,}", "PLAK<h32>"),
    _prefixed("rootly-key", "rootly_", "rootly_<h64>"),
    # Work tools
    _prefixed("linear-key", "lin_(?:api|oauth)_", "lin_api_<a40>"),
    _vendor("notion-token", r"\bntn_", _BASE62 + "{30,}", "ntn_<a46>"),
    _prefixed("figma-token", r"\bfig[dur]_", "figd_<w40>"),
    _prefixed("postman-key", r"\bPMAK-", "PMAK-<h24>-<h34>"),
    _prefixed("hubspot-token", r"\bpat-(?:na|eu)\d-", "pat-na1-<h8>-<h4>-<h4>-<h4>-<h12>"),
    _prefixed("contentful-token", "CFPAT-", "CFPAT-<w43>"),
    _prefixed("typeform-token", r"\btfp_", "tfp_<a44>_<a14>"),
    _prefixed("readme-key", r"\brdme_", "rdme_<l70>"),
    _prefixed("adobe-secret", r"\bp8e-", "p8e-<w32>"),
    _vendor("dropbox-token", r"\bsl\.(?:u\.)?", _URL_SAFE + "{60,}", "sl.<w135>"),
    _vendor("paseto-token", r"\bv[1-4]\.(?:local|public)\.", _DOTTED, "v4.local.<w120>"),
    _prefixed("intra42-secret", "s-s4t2(?:ud|af)-", "s-s4t2ud-<h64>"),
    _prefixed("settlemint-token", r"\bsm_[pas]at_", "sm_pat_<a16>"),
    # Marked in the middle or at the end
    Rule(
        "jwt",
        Need.NOTHING,
        r"eyJ[\w-]{8}",
        r"(?P<value>eyJ[\w-]{8,}=*\.[\w-]*=*(?:\.[\w-]+)+=*|eyJ[\w-]{8,}\.eyJ[\w-]+)",
        "eyJ<w30>.eyJ<w60>.<w43>",
        "eyJhbGciOi...",
    ),
    _marked(
        "airtable-token",
        r"\bpat[A-Za-z0-9]{14}\.",
        r"\bpat\w{14}\.[0-9a-f]{64}",
        "pat<a14>.<h64>",
        "patch.<~h64>",
    ),
    _marked(
        "asana-token",
        r"\b[12]/\d{8}",
        r"\b[12]/\d{13,}(?:/\d+)?:[0-9a-f]{32}",
        "2/<d16>/<d16>:<h32>",
        "1/<~d16>",
    ),
    _marked("clickup-token", r"\bpk_\d", r"\bpk_\d+_[A-Z0-9]{32}", "pk_<d8>_<u32>", "pk_1"),
    _marked("k3s-token", "::server:", r"K10\w{64}::server:\w+", "K10<h64>::server:<h32>", "K10"),
    _marked(
        "sanctum-token", r"\d\|\w{8}", r"\b\d+\|\w{40}[0-9a-f]{8}\b", "7|<a40><h8>", "7|<~h40>"
    ),
    _marked("azure-secret", r"\dQ~", r"[\w.~-]{3}\dQ~[\w.~-]{30,}", "<a3>8Q~<w34>", "8Q~"),
    _marked(
        "azure-key",
        "JQQJ99|AzCa|AzSe",
        r"\w{32,}(?:JQQJ99|AzCa|AzSe)[\w=]+",
        "<a52>JQQJ99<a26>",
        "JQQJ99",
    ),
    _marked(
        "discord-token",
        r"\.[GXYZ][\w-]{5}\.[+-z]{8}",
        r"\b[MNO][\w-]{22,27}\.[\w-]{6}\.[\w-]{27,}",
        "M<a25>.G<a5>.<w38>",
        "ManagedConnectionFactory.Shared.CreateDefaultConnectionManager",
    ),
    _marked(
        "firebase-key", ":APA91b", r"[\w-]+:APA91b[\w-]{60,}", "AAAA<w7>:APA91b<w134>", ":APA91b"
    ),
    _marked("maxmind-key", r"_mmk\b", r"\w{30,}_mmk\b", "<a6>_<a29>_mmk", "geo_mmk"),
    _marked("mailchimp-key", r"-us\d", r"\b[0-9a-f]{32}-us\d\d?\b", "<h32>-us14", "<~h8>-us1"),
    _marked(
        "salesforce-token",
        r"\b00D\w+!",
        r"\b00D\w{12,15}![\w.]{40,}",
        "00D<a12>!<a96>",
        "00D<~a12>!",
    ),
    _marked("telegram-token", r"\d:AA", r"\d{6,12}:AA[\w-]{30,}", "<d10>:AA<w33>", "00:AA:11"),
    _marked(
        "terraform-token",
        r"\.atlasv1\.",
        r"\w+\.atlasv1\.[\w=-]{40,}",
        "<a14>.atlasv1.<a67>",
        "x.atlasv1.x",
    ),
)

UNKNOWN_VENDOR_RULE = Rule(
    "token",
    Need.TOKEN,
    r"[A-Za-z0-9][_-](?:[a-z]*[A-Z0-9][A-Za-z0-9]{14}"
    r"|[A-Za-z0-9]*(?:\d[a-z][A-Z]|[a-z][A-Z]\d|[A-Z]\d[a-z]))",
    r"(?:^[+-]?|[^\w+/.-])"
    r"(?P<value>(?P<prefix>[A-Za-z][A-Za-z0-9]{1,11}[_-](?:[a-z0-9]{1,10}[_-]){0,3})[\w-]{20,}=*)",
    "acme_live_<a32>",
    "msg_<~a32>",
)
