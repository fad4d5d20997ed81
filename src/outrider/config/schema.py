"""Every setting, with its bounds, its default and the description that the reference prints."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from outrider.base.rights import Permission

FOLLOW_SESSION = "session"
OPENCODE_COMMAND = ("opencode", "acp")

# Upper bounds are generous. They are there to keep `inf` out; any bound keeps `nan` out.
_WEEK = 7 * 24 * 3600
_MODEL = r"[^/\s]+/\S(.*\S)?"

ModelName = Annotated[str, Meta(pattern=rf"^{_MODEL}\Z", examples=["provider/model"])]
ModelChoice = Annotated[
    str,
    Meta(pattern=rf"^({FOLLOW_SESSION}|{_MODEL})\Z", examples=["provider/model", FOLLOW_SESSION]),
]
Url = Annotated[str, Meta(pattern=r"^https?://\S+\Z", examples=["http://127.0.0.1:8000/v1"])]
Variable = Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*\Z", examples=["VARIABLE_NAME"])]
ProviderName = Annotated[str, Meta(pattern=r"^[^/\s]+\Z", examples=["my-server"])]
Folder = Annotated[str, Meta(pattern=r"^~?/", examples=["/tmp", "~/folder"])]
# A name, an address or a network, perhaps with a port; or a Unix socket.
_HOST = r"(\*\.)?[A-Za-z0-9_.-]+(:\d{1,5}|/\d\d?)?|[0-9A-Fa-f:]*:[0-9A-Fa-f]*(/\d{1,3})?"
Host = Annotated[
    str,
    Meta(
        pattern=rf"^({_HOST}|\[[0-9A-Fa-f:]+\]:\d{{1,5}}|(~?/|@).+)\Z",
        examples=["github.com", "*.example.com", "db.example.com:5432", "/var/run/docker.sock"],
    ),
]
Text = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=1, le=10**12)]
Seconds = Annotated[float, Meta(gt=0, le=_WEEK)]
Pause = Annotated[float, Meta(ge=0, le=_WEEK)]
Dollars = Annotated[float, Meta(ge=0, le=10**6)]
Temperature = Annotated[float, Meta(ge=0, le=2)]
Effort = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]
Mode = Literal["opencode-omo", "solo", "anchored"]
Api = Literal["openai-completions", "openai-responses", "anthropic-messages"]
HookEvent = Literal[
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "UserPromptSubmit",
    "SessionStart",
    "SessionEnd",
    "Stop",
    "SubagentStart",
    "SubagentStop",
    "PreCompact",
    "Notification",
]


def _doc(description: str) -> Meta:
    return Meta(description=description)


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    """One table of a config.toml."""


class Provider(Table, frozen=True, kw_only=True):
    """A model server of your own, or changes to the known provider of this name."""

    api: Annotated[
        Api | None, _doc("The protocol. Unset: a known provider's own, else `openai-completions`.")
    ] = None
    base_url: Annotated[Url | None, _doc("The address. A server of your own needs it.")] = None
    models: Annotated[list[Text], _doc("The model ids. A server of your own needs them.")] = []
    api_key_env: Annotated[
        Variable | None, _doc("The environment variable that holds its key, if it needs one.")
    ] = None
    context_window: Annotated[
        Count | None, _doc("How many tokens its models can hold. Unset: looked up, or 128,000.")
    ] = None
    max_tokens: Annotated[Count | None, _doc("The longest reply to ask for, in tokens.")] = None
    images: Annotated[
        bool | None, _doc("Whether its models accept images. Unset: looked up, or no.")
    ] = None
    idle_timeout: Annotated[Seconds, _doc("Seconds of silence after which a request fails.")] = 300


class Price(Table, frozen=True):
    """What a model costs, in US dollars per million tokens."""

    input: Annotated[Dollars, _doc("Input that misses the cache.")]
    cached: Annotated[Dollars, _doc("Input read from the cache.")]
    output: Annotated[Dollars, _doc("Output, reasoning included.")]
    cache_write: Annotated[
        Dollars | None, _doc("Input written to the cache. Unset: the same as `input`.")
    ] = None


class Ultrawork(Table, frozen=True):
    """What changes for a turn in which you say `ultrawork` or `ulw`."""

    model: Annotated[ModelName | None, _doc("The model for that turn.")] = None
    effort: Annotated[Effort | None, _doc("The reasoning effort for that turn.")] = None


class RoleSettings(Table, frozen=True):
    """Changes to one role. Whatever is unset comes from the role's own file."""

    model: Annotated[
        ModelChoice | None, _doc("`provider/model`, or `session` to follow the session's model.")
    ] = None
    effort: Annotated[
        Effort | None, _doc("How much its model reasons. This does not apply to its fallbacks.")
    ] = None
    temperature: Annotated[Temperature | None, _doc("Sampling temperature.")] = None
    max_tokens: Annotated[Count | None, _doc("The longest reply, in tokens.")] = None
    fallbacks: Annotated[
        list[ModelName] | None,
        _doc("Models to try in order when a request fails. Unset: the defaults. `[]`: none."),
    ] = None
    max_steps: Annotated[Count | None, _doc("The most model requests in one turn.")] = None
    prompt_append: Annotated[str, _doc("Text added to the end of the prompt.")] = ""
    deny_tools: Annotated[list[Text], _doc("Tools that it may not use.")] = []
    disabled: Annotated[bool, _doc("Whether it is switched off.")] = False
    ultrawork: Annotated[Ultrawork, _doc("Model and effort for ultrawork turns.")] = Ultrawork()


class CategorySettings(RoleSettings, frozen=True):
    """Changes to one category of delegated task, or a new category."""

    description: Annotated[str, _doc("Tells the lead agent when to use the category.")] = ""


class AgentSettings(Table, frozen=True):
    """An outside agent that takes tasks over ACP. `opencode` needs no table."""

    command: Annotated[
        list[str], Meta(min_length=1, description="The program to start, and its arguments.")
    ]
    model: Annotated[
        Text | None, _doc("The model, as the agent names it. Unset: the agent's own choice.")
    ] = None
    small_model: Annotated[Text | None, _doc("The model for its titles and summaries.")] = None
    permission: Annotated[
        Literal["ask", "allow", "reject"],
        _doc("What happens when it wants to edit or run commands."),
    ] = "ask"
    directory: Annotated[Text | None, _doc("Where it works. Unset: the session's folder.")] = None
    env: Annotated[
        dict[str, str], _doc("Variables added to its minimal environment, such as its keys.")
    ] = {}
    grace: Annotated[Pause, _doc("Seconds that it gets to exit before it is killed.")] = 3
    deadline: Annotated[Seconds, _doc("Seconds that one task may take.")] = 1800
    idle_timeout: Annotated[Seconds, _doc("Seconds of silence after which a task fails.")] = 300
    keep_warm: Annotated[Pause, _doc("Seconds that its process is kept for another task.")] = 600


class McpServer(Table, frozen=True):
    """An MCP server: a `command` to start, or a `url` to call."""

    command: Annotated[list[str], _doc("The program to start, and its arguments.")] = []
    env: Annotated[dict[str, str], _doc("Variables added to the program's environment.")] = {}
    url: Annotated[Url | None, _doc("The address of a remote server.")] = None
    headers: Annotated[dict[str, str], _doc("HTTP headers sent to that address.")] = {}
    read_only: Annotated[
        bool, _doc("Declares that its tools change nothing, so read-only roles may use them.")
    ] = False

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("Set either `command` or `url`")


class HookSettings(Table, frozen=True):
    """A command to run when an event happens. A project's hooks need `outrider trust`."""

    event: Annotated[HookEvent, _doc("When it runs.")]
    command: Annotated[Text, _doc("A shell line. It gets the event as JSON on stdin.")]
    matcher: Annotated[str, _doc("The tools that it is for, such as `Edit|Write`.")] = ""
    timeout: Annotated[Seconds | None, _doc("Its time limit in seconds. Usually 600.")] = None


class LspSettings(Table, frozen=True):
    """A language server, or changes to the built-in one of the same name."""

    command: Annotated[list[str], _doc("The program to start, and its arguments.")] = []
    extensions: Annotated[list[Text], _doc("The file endings that it serves, such as `.py`.")] = []
    env: Annotated[dict[str, str], _doc("Variables added to its environment.")] = {}
    disabled: Annotated[bool, _doc("Whether it is switched off.")] = False


class AnchoringSettings(Table, frozen=True):
    """Anchoring sends the first request with dsh's minimal prompt and tools."""

    enabled: Annotated[bool, _doc("Whether anchored and solo mode use anchoring.")] = True
    models: Annotated[
        list[Text], _doc("Glob patterns for the model ids to anchor; letter case is ignored.")
    ] = field(default_factory=lambda: ["*deepseek*v4*", "*deepseek-flash*"])


class SoloSettings(Table, frozen=True):
    """The limits of solo mode. Reviews are done by its verify subagent."""

    max_rounds: Annotated[Count, _doc("How often the editor may be called for one task.")] = 5
    verify_lines: Annotated[Count, _doc("A change of this many lines needs a review.")] = 100
    verify_files: Annotated[Count, _doc("A change to this many files needs a review.")] = 3
    verify_paths: Annotated[
        list[Text], _doc("Glob patterns for paths where any change needs a review.")
    ] = field(
        default_factory=lambda: [
            "**/auth/**",
            "**/security/**",
            "**/migrations/**",
            ".github/workflows/**",
        ]
    )


class CommandRules(Table, frozen=True):
    """Patterns for commands, such as `git push *`. `deny` always wins."""

    allow: Annotated[list[Text], _doc("Commands that run although they would ask by default.")] = []
    ask: Annotated[list[Text], _doc("Commands that need your approval.")] = []
    deny: Annotated[list[Text], _doc("Commands that are refused.")] = []


class PathRules(Table, frozen=True):
    """Patterns for paths, written as in `.gitignore`. `deny` wins over `ask`."""

    ask: Annotated[list[Text], _doc("Paths that need your approval.")] = []
    deny: Annotated[list[Text], _doc("Paths that are refused.")] = []


class Config(Table, frozen=True):
    """The top level of a config.toml."""

    model: Annotated[
        ModelName | None, _doc("The model, as `provider/model`. Unset: chosen from your API keys.")
    ] = None
    effort: Annotated[
        Effort | None, _doc("How much the lead agent reasons. Unset: what its provider advises.")
    ] = None
    mode: Annotated[Mode, _doc("The mode of a new session.")] = "opencode-omo"
    role: Annotated[
        Text | None, _doc("The role of the agent that you talk to. Unset: the mode's default.")
    ] = None
    permission: Annotated[Permission, _doc("What agents may write.")] = "workspace-write"
    prompt_append: Annotated[str, _doc("Text added to the lead agent's system prompt.")] = ""
    budget_usd: Annotated[
        float,
        Meta(
            gt=0, le=10**6, description="US dollars that a session may spend, subagents included."
        ),
    ] = 10
    unpriced_token_cap: Annotated[
        Count, _doc("Tokens that a session may use on models with no known price.")
    ] = 20_000_000
    check: Annotated[
        Text | None,
        _doc("The command that must pass after files change. Unset: the project's tests."),
    ] = None
    check_timeout: Annotated[Seconds, _doc("Seconds that the check may take.")] = 600
    no_check: Annotated[bool, _doc("Run no tests. The work is then never `verified`.")] = False
    escalate: Annotated[
        list[ModelName],
        _doc("Models that redo a task, one after another, if its tests still fail."),
    ] = []
    known_failures: Annotated[
        list[Text], _doc("Ids of tests that may fail. `*` stands for any text.")
    ] = []
    slow_suite: Annotated[
        Seconds,
        _doc("If the project's tests take more seconds than this, only the agent's are run."),
    ] = 120
    edit_format: Annotated[
        Literal["auto", "replace", "hashline", "patch"],
        _doc("The edit tool. `auto` is `patch` for GPT models and `replace` for the rest."),
    ] = "auto"
    comments: Annotated[
        Literal["warn", "reject", "off"], _doc("What happens to an edit that adds filler comments.")
    ] = "warn"
    disabled_tools: Annotated[list[Text], _doc("Tools that no role may use.")] = []
    disabled_skills: Annotated[list[Text], _doc("Skills that are never offered.")] = []
    max_parallel: Annotated[Count, _doc("The most subagents running at once.")] = 5
    max_depth: Annotated[
        int, Meta(ge=0, le=16, description="How deep subagents may be nested. 0 allows none.")
    ] = 2
    child_idle_timeout: Annotated[
        Seconds, _doc("Seconds of silence after which a subagent is stopped.")
    ] = 600
    fallback_cooldown: Annotated[Pause, _doc("Seconds for which a failed model is skipped.")] = 60
    pass_env: Annotated[
        list[Variable], _doc("Variables that look like secrets but that the shell may still see.")
    ] = []
    writable: Annotated[list[Folder], _doc("Other files and folders that agents may write.")] = []
    readable: Annotated[
        list[Folder], _doc("Files and folders of credentials that agents may read.")
    ] = []
    network: Annotated[
        Literal["ask", "open"],
        _doc("With `ask`, hosts other than this machine and package registries need approval."),
    ] = "ask"
    allowed_hosts: Annotated[
        list[Host], _doc("Hosts and Unix sockets that agents may reach without asking.")
    ] = []
    commands: Annotated[CommandRules, _doc("Which commands ask or are refused.")] = field(
        default_factory=CommandRules
    )
    reading: Annotated[PathRules, _doc("Which files agents may not read unasked.")] = field(
        default_factory=PathRules
    )
    editing: Annotated[PathRules, _doc("Which files agents may not edit unasked.")] = field(
        default_factory=PathRules
    )
    providers: Annotated[dict[ProviderName, Provider], _doc("Providers, by name.")] = {}
    prices: Annotated[
        dict[ModelName, Price], _doc("Prices by `provider/model`. They override the price library.")
    ] = {}
    roles: Annotated[dict[str, RoleSettings], _doc("Changes to roles, by name.")] = {}
    categories: Annotated[dict[str, CategorySettings], _doc("Task categories, by name.")] = {}
    agents: Annotated[dict[str, AgentSettings], _doc("Outside ACP agents, by name.")] = field(
        default_factory=lambda: {"opencode": AgentSettings(list(OPENCODE_COMMAND))}
    )
    mcp: Annotated[dict[str, McpServer], _doc("MCP servers, by name.")] = {}
    hooks: Annotated[dict[str, HookSettings], _doc("Hooks, by a name of your choice.")] = {}
    unconfined_hooks: Annotated[
        list[Text], _doc("Hook commands that may run outside the sandbox. `*` is any text.")
    ] = []
    lsp: Annotated[dict[str, LspSettings], _doc("Language servers, by name.")] = {}
    anchoring: Annotated[AnchoringSettings, _doc("Minimal anchoring.")] = field(
        default_factory=AnchoringSettings
    )
    solo: Annotated[SoloSettings, _doc("Solo mode.")] = field(default_factory=SoloSettings)
