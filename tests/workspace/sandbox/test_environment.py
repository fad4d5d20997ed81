from outrider.workspace.sandbox.environment import without_secrets

SECRET = """DEEPSEEK_API_KEY OPENAI_KEY GH_TOKEN GITHUB_PAT AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID
PGPASSWORD MYSQL_PWD DB_PASS npm_config__authToken apikey DSH_HOME MY_PROVIDER"""
HARMLESS = """PATH PWD OLDPWD SSH_AUTH_SOCK GIT_AUTHOR_NAME GIT_CONFIG_KEY_0 MAX_TOKENS
TOKENIZERS_PARALLELISM KEYMAP XAUTHORITY PYTHONPATH"""


def test_only_credentials_are_dropped():
    env = dict.fromkeys(SECRET.split() + HARMLESS.split(), "x")
    assert list(without_secrets(env, also=["MY_PROVIDER"])) == HARMLESS.split()
