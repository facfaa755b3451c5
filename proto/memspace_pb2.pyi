import datetime

from google.protobuf import descriptor_pb2 as _descriptor_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Form(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TEXT: _ClassVar[Form]
    REF: _ClassVar[Form]
    ORIGIN: _ClassVar[Form]
    NAME: _ClassVar[Form]
    SOURCE: _ClassVar[Form]
    SESSION_KEY: _ClassVar[Form]
    KEYWORD: _ClassVar[Form]
    ID: _ClassVar[Form]
    HANDSHAKE: _ClassVar[Form]
    CURSOR: _ClassVar[Form]
    SIGNED: _ClassVar[Form]
    TLS: _ClassVar[Form]
TEXT: Form
REF: Form
ORIGIN: Form
NAME: Form
SOURCE: Form
SESSION_KEY: Form
KEYWORD: Form
ID: Form
HANDSHAKE: Form
CURSOR: Form
SIGNED: Form
TLS: Form
FORM_FIELD_NUMBER: _ClassVar[int]
form: _descriptor.FieldDescriptor

class ListRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Question(_message.Message):
    __slots__ = ("query", "selection")
    QUERY_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    query: Query
    selection: Selection
    def __init__(self, query: _Optional[_Union[Query, _Mapping]] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ...) -> None: ...

class Query(_message.Message):
    __slots__ = ("text", "sources", "kinds", "status", "since", "until", "regex", "limit", "without_sessions", "semantic", "titles", "exclude", "within", "exit_code", "min_duration_ms", "sort", "expand", "forms")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    KINDS_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    REGEX_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_SESSIONS_FIELD_NUMBER: _ClassVar[int]
    SEMANTIC_FIELD_NUMBER: _ClassVar[int]
    TITLES_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    WITHIN_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    MIN_DURATION_MS_FIELD_NUMBER: _ClassVar[int]
    SORT_FIELD_NUMBER: _ClassVar[int]
    EXPAND_FIELD_NUMBER: _ClassVar[int]
    FORMS_FIELD_NUMBER: _ClassVar[int]
    text: str
    sources: _containers.RepeatedScalarFieldContainer[str]
    kinds: _containers.RepeatedScalarFieldContainer[str]
    status: str
    since: _timestamp_pb2.Timestamp
    until: _timestamp_pb2.Timestamp
    regex: str
    limit: int
    without_sessions: _containers.RepeatedScalarFieldContainer[str]
    semantic: bool
    titles: bool
    exclude: _containers.RepeatedScalarFieldContainer[str]
    within: _containers.RepeatedScalarFieldContainer[str]
    exit_code: int
    min_duration_ms: int
    sort: str
    expand: bool
    forms: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, text: _Optional[str] = ..., sources: _Optional[_Iterable[str]] = ..., kinds: _Optional[_Iterable[str]] = ..., status: _Optional[str] = ..., since: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., until: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., regex: _Optional[str] = ..., limit: _Optional[int] = ..., without_sessions: _Optional[_Iterable[str]] = ..., semantic: _Optional[bool] = ..., titles: _Optional[bool] = ..., exclude: _Optional[_Iterable[str]] = ..., within: _Optional[_Iterable[str]] = ..., exit_code: _Optional[int] = ..., min_duration_ms: _Optional[int] = ..., sort: _Optional[str] = ..., expand: _Optional[bool] = ..., forms: _Optional[_Iterable[str]] = ...) -> None: ...

class Selection(_message.Message):
    __slots__ = ("everything", "workspaces", "without")
    EVERYTHING_FIELD_NUMBER: _ClassVar[int]
    WORKSPACES_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_FIELD_NUMBER: _ClassVar[int]
    everything: bool
    workspaces: _containers.RepeatedScalarFieldContainer[str]
    without: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, everything: _Optional[bool] = ..., workspaces: _Optional[_Iterable[str]] = ..., without: _Optional[_Iterable[str]] = ...) -> None: ...

class CommandsRequest(_message.Message):
    __slots__ = ("query", "selection", "agents")
    QUERY_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    AGENTS_FIELD_NUMBER: _ClassVar[int]
    query: Query
    selection: Selection
    agents: bool
    def __init__(self, query: _Optional[_Union[Query, _Mapping]] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ..., agents: _Optional[bool] = ...) -> None: ...

class RecallRequest(_message.Message):
    __slots__ = ("inquiry", "selection")
    INQUIRY_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    inquiry: RecallQuery
    selection: Selection
    def __init__(self, inquiry: _Optional[_Union[RecallQuery, _Mapping]] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ...) -> None: ...

class RecallQuery(_message.Message):
    __slots__ = ("notes", "note_history", "recent", "without_sessions", "decisions", "edited", "failure", "query", "trace", "fixed")
    NOTES_FIELD_NUMBER: _ClassVar[int]
    NOTE_HISTORY_FIELD_NUMBER: _ClassVar[int]
    RECENT_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_SESSIONS_FIELD_NUMBER: _ClassVar[int]
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    EDITED_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    TRACE_FIELD_NUMBER: _ClassVar[int]
    FIXED_FIELD_NUMBER: _ClassVar[int]
    notes: bool
    note_history: str
    recent: bool
    without_sessions: _containers.RepeatedScalarFieldContainer[str]
    decisions: bool
    edited: _containers.RepeatedScalarFieldContainer[str]
    failure: Failure
    query: Query
    trace: Trace
    fixed: bool
    def __init__(self, notes: _Optional[bool] = ..., note_history: _Optional[str] = ..., recent: _Optional[bool] = ..., without_sessions: _Optional[_Iterable[str]] = ..., decisions: _Optional[bool] = ..., edited: _Optional[_Iterable[str]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., query: _Optional[_Union[Query, _Mapping]] = ..., trace: _Optional[_Union[Trace, _Mapping]] = ..., fixed: _Optional[bool] = ...) -> None: ...

class Trace(_message.Message):
    __slots__ = ("commits", "paths", "lines", "asked", "until")
    COMMITS_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    LINES_FIELD_NUMBER: _ClassVar[int]
    ASKED_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    commits: _containers.RepeatedCompositeFieldContainer[KnownCommit]
    paths: _containers.RepeatedScalarFieldContainer[str]
    lines: _containers.RepeatedScalarFieldContainer[str]
    asked: int
    until: _timestamp_pb2.Timestamp
    def __init__(self, commits: _Optional[_Iterable[_Union[KnownCommit, _Mapping]]] = ..., paths: _Optional[_Iterable[str]] = ..., lines: _Optional[_Iterable[str]] = ..., asked: _Optional[int] = ..., until: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class KnownCommit(_message.Message):
    __slots__ = ("hash", "subject", "authored", "committed")
    HASH_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    AUTHORED_FIELD_NUMBER: _ClassVar[int]
    COMMITTED_FIELD_NUMBER: _ClassVar[int]
    hash: str
    subject: str
    authored: _timestamp_pb2.Timestamp
    committed: _timestamp_pb2.Timestamp
    def __init__(self, hash: _Optional[str] = ..., subject: _Optional[str] = ..., authored: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., committed: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("command", "error")
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    command: str
    error: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, command: _Optional[str] = ..., error: _Optional[_Iterable[str]] = ...) -> None: ...

class FetchRequest(_message.Message):
    __slots__ = ("ref", "context", "skip", "limit")
    REF_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    SKIP_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    ref: str
    context: int
    skip: int
    limit: int
    def __init__(self, ref: _Optional[str] = ..., context: _Optional[int] = ..., skip: _Optional[int] = ..., limit: _Optional[int] = ...) -> None: ...

class Listing(_message.Message):
    __slots__ = ("origins", "note", "workspaces", "terms")
    ORIGINS_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    WORKSPACES_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    origins: int
    note: str
    workspaces: _containers.RepeatedCompositeFieldContainer[Workspace]
    terms: str
    def __init__(self, origins: _Optional[int] = ..., note: _Optional[str] = ..., workspaces: _Optional[_Iterable[_Union[Workspace, _Mapping]]] = ..., terms: _Optional[str] = ...) -> None: ...

class Workspace(_message.Message):
    __slots__ = ("id", "name", "project", "records", "last")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    project: str
    records: int
    last: _timestamp_pb2.Timestamp
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., project: _Optional[str] = ..., records: _Optional[int] = ..., last: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class SearchReply(_message.Message):
    __slots__ = ("origins", "note", "statistics", "candidates", "terms")
    ORIGINS_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    origins: int
    note: str
    statistics: Statistics
    candidates: _containers.RepeatedCompositeFieldContainer[Candidate]
    terms: str
    def __init__(self, origins: _Optional[int] = ..., note: _Optional[str] = ..., statistics: _Optional[_Union[Statistics, _Mapping]] = ..., candidates: _Optional[_Iterable[_Union[Candidate, _Mapping]]] = ..., terms: _Optional[str] = ...) -> None: ...

class Statistics(_message.Message):
    __slots__ = ("records", "field_records", "field_lengths", "terms", "sessions", "model", "vectors", "similarity_sum", "similarity_squares")
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    FIELD_RECORDS_FIELD_NUMBER: _ClassVar[int]
    FIELD_LENGTHS_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VECTORS_FIELD_NUMBER: _ClassVar[int]
    SIMILARITY_SUM_FIELD_NUMBER: _ClassVar[int]
    SIMILARITY_SQUARES_FIELD_NUMBER: _ClassVar[int]
    records: int
    field_records: _containers.RepeatedScalarFieldContainer[int]
    field_lengths: _containers.RepeatedScalarFieldContainer[int]
    terms: _containers.RepeatedCompositeFieldContainer[Term]
    sessions: int
    model: str
    vectors: int
    similarity_sum: float
    similarity_squares: float
    def __init__(self, records: _Optional[int] = ..., field_records: _Optional[_Iterable[int]] = ..., field_lengths: _Optional[_Iterable[int]] = ..., terms: _Optional[_Iterable[_Union[Term, _Mapping]]] = ..., sessions: _Optional[int] = ..., model: _Optional[str] = ..., vectors: _Optional[int] = ..., similarity_sum: _Optional[float] = ..., similarity_squares: _Optional[float] = ...) -> None: ...

class Term(_message.Message):
    __slots__ = ("text", "weight", "records", "sessions", "word", "also", "guessed", "expanded_records")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    WORD_FIELD_NUMBER: _ClassVar[int]
    ALSO_FIELD_NUMBER: _ClassVar[int]
    GUESSED_FIELD_NUMBER: _ClassVar[int]
    EXPANDED_RECORDS_FIELD_NUMBER: _ClassVar[int]
    text: str
    weight: float
    records: int
    sessions: int
    word: str
    also: _containers.RepeatedScalarFieldContainer[str]
    guessed: bool
    expanded_records: int
    def __init__(self, text: _Optional[str] = ..., weight: _Optional[float] = ..., records: _Optional[int] = ..., sessions: _Optional[int] = ..., word: _Optional[str] = ..., also: _Optional[_Iterable[str]] = ..., guessed: _Optional[bool] = ..., expanded_records: _Optional[int] = ...) -> None: ...

class Candidate(_message.Message):
    __slots__ = ("hit", "identity", "lengths", "frequencies", "neighbours", "session_records", "session_frequencies", "similarity", "session_similarity", "together", "verbatim", "expanded")
    HIT_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    LENGTHS_FIELD_NUMBER: _ClassVar[int]
    FREQUENCIES_FIELD_NUMBER: _ClassVar[int]
    NEIGHBOURS_FIELD_NUMBER: _ClassVar[int]
    SESSION_RECORDS_FIELD_NUMBER: _ClassVar[int]
    SESSION_FREQUENCIES_FIELD_NUMBER: _ClassVar[int]
    SIMILARITY_FIELD_NUMBER: _ClassVar[int]
    SESSION_SIMILARITY_FIELD_NUMBER: _ClassVar[int]
    TOGETHER_FIELD_NUMBER: _ClassVar[int]
    VERBATIM_FIELD_NUMBER: _ClassVar[int]
    EXPANDED_FIELD_NUMBER: _ClassVar[int]
    hit: Hit
    identity: str
    lengths: _containers.RepeatedScalarFieldContainer[int]
    frequencies: _containers.RepeatedScalarFieldContainer[int]
    neighbours: _containers.RepeatedScalarFieldContainer[int]
    session_records: int
    session_frequencies: _containers.RepeatedScalarFieldContainer[int]
    similarity: float
    session_similarity: float
    together: _containers.RepeatedScalarFieldContainer[int]
    verbatim: float
    expanded: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, hit: _Optional[_Union[Hit, _Mapping]] = ..., identity: _Optional[str] = ..., lengths: _Optional[_Iterable[int]] = ..., frequencies: _Optional[_Iterable[int]] = ..., neighbours: _Optional[_Iterable[int]] = ..., session_records: _Optional[int] = ..., session_frequencies: _Optional[_Iterable[int]] = ..., similarity: _Optional[float] = ..., session_similarity: _Optional[float] = ..., together: _Optional[_Iterable[int]] = ..., verbatim: _Optional[float] = ..., expanded: _Optional[_Iterable[int]] = ...) -> None: ...

class Hit(_message.Message):
    __slots__ = ("ref", "origin", "source", "session_id", "time", "title", "snippet", "highlights", "kind", "status", "abandoned", "secrets", "path", "first_line", "last_line", "outdated", "fixed", "harmless")
    REF_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    SNIPPET_FIELD_NUMBER: _ClassVar[int]
    HIGHLIGHTS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ABANDONED_FIELD_NUMBER: _ClassVar[int]
    SECRETS_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    FIRST_LINE_FIELD_NUMBER: _ClassVar[int]
    LAST_LINE_FIELD_NUMBER: _ClassVar[int]
    OUTDATED_FIELD_NUMBER: _ClassVar[int]
    FIXED_FIELD_NUMBER: _ClassVar[int]
    HARMLESS_FIELD_NUMBER: _ClassVar[int]
    ref: str
    origin: str
    source: str
    session_id: str
    time: _timestamp_pb2.Timestamp
    title: str
    snippet: str
    highlights: _containers.RepeatedCompositeFieldContainer[Highlight]
    kind: str
    status: str
    abandoned: bool
    secrets: int
    path: str
    first_line: int
    last_line: int
    outdated: bool
    fixed: bool
    harmless: bool
    def __init__(self, ref: _Optional[str] = ..., origin: _Optional[str] = ..., source: _Optional[str] = ..., session_id: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., title: _Optional[str] = ..., snippet: _Optional[str] = ..., highlights: _Optional[_Iterable[_Union[Highlight, _Mapping]]] = ..., kind: _Optional[str] = ..., status: _Optional[str] = ..., abandoned: _Optional[bool] = ..., secrets: _Optional[int] = ..., path: _Optional[str] = ..., first_line: _Optional[int] = ..., last_line: _Optional[int] = ..., outdated: _Optional[bool] = ..., fixed: _Optional[bool] = ..., harmless: _Optional[bool] = ...) -> None: ...

class Highlight(_message.Message):
    __slots__ = ("start", "end")
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    start: int
    end: int
    def __init__(self, start: _Optional[int] = ..., end: _Optional[int] = ...) -> None: ...

class SessionList(_message.Message):
    __slots__ = ("origins", "note", "sessions", "terms")
    ORIGINS_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    origins: int
    note: str
    sessions: _containers.RepeatedCompositeFieldContainer[SessionSummary]
    terms: str
    def __init__(self, origins: _Optional[int] = ..., note: _Optional[str] = ..., sessions: _Optional[_Iterable[_Union[SessionSummary, _Mapping]]] = ..., terms: _Optional[str] = ...) -> None: ...

class SessionSummary(_message.Message):
    __slots__ = ("ref", "source", "session_id", "title", "parent", "started", "ended", "records", "failures", "secrets")
    REF_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    STARTED_FIELD_NUMBER: _ClassVar[int]
    ENDED_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    SECRETS_FIELD_NUMBER: _ClassVar[int]
    ref: str
    source: str
    session_id: str
    title: str
    parent: str
    started: _timestamp_pb2.Timestamp
    ended: _timestamp_pb2.Timestamp
    records: int
    failures: int
    secrets: int
    def __init__(self, ref: _Optional[str] = ..., source: _Optional[str] = ..., session_id: _Optional[str] = ..., title: _Optional[str] = ..., parent: _Optional[str] = ..., started: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., ended: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., records: _Optional[int] = ..., failures: _Optional[int] = ..., secrets: _Optional[int] = ...) -> None: ...

class UsageReply(_message.Message):
    __slots__ = ("origins", "note", "spending", "terms")
    ORIGINS_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    SPENDING_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    origins: int
    note: str
    spending: _containers.RepeatedCompositeFieldContainer[Spending]
    terms: str
    def __init__(self, origins: _Optional[int] = ..., note: _Optional[str] = ..., spending: _Optional[_Iterable[_Union[Spending, _Mapping]]] = ..., terms: _Optional[str] = ...) -> None: ...

class Spending(_message.Message):
    __slots__ = ("project", "source", "session", "model", "time", "over", "calls", "input", "output", "cache_read", "cache_write")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    OVER_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    CACHE_READ_FIELD_NUMBER: _ClassVar[int]
    CACHE_WRITE_FIELD_NUMBER: _ClassVar[int]
    project: str
    source: str
    session: str
    model: str
    time: _timestamp_pb2.Timestamp
    over: int
    calls: int
    input: int
    output: int
    cache_read: int
    cache_write: int
    def __init__(self, project: _Optional[str] = ..., source: _Optional[str] = ..., session: _Optional[str] = ..., model: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., over: _Optional[int] = ..., calls: _Optional[int] = ..., input: _Optional[int] = ..., output: _Optional[int] = ..., cache_read: _Optional[int] = ..., cache_write: _Optional[int] = ...) -> None: ...

class CommandList(_message.Message):
    __slots__ = ("origins", "note", "terms", "commands", "total", "more")
    ORIGINS_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    COMMANDS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    origins: int
    note: str
    terms: str
    commands: _containers.RepeatedCompositeFieldContainer[Command]
    total: int
    more: bool
    def __init__(self, origins: _Optional[int] = ..., note: _Optional[str] = ..., terms: _Optional[str] = ..., commands: _Optional[_Iterable[_Union[Command, _Mapping]]] = ..., total: _Optional[int] = ..., more: _Optional[bool] = ...) -> None: ...

class Command(_message.Message):
    __slots__ = ("ref", "text", "count", "time", "project", "cwd", "exit_code")
    REF_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    ref: str
    text: str
    count: int
    time: _timestamp_pb2.Timestamp
    project: str
    cwd: str
    exit_code: int
    def __init__(self, ref: _Optional[str] = ..., text: _Optional[str] = ..., count: _Optional[int] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., project: _Optional[str] = ..., cwd: _Optional[str] = ..., exit_code: _Optional[int] = ...) -> None: ...

class ActivityReply(_message.Message):
    __slots__ = ("origins", "note", "terms", "work", "failing", "last_worked", "before")
    ORIGINS_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    WORK_FIELD_NUMBER: _ClassVar[int]
    FAILING_FIELD_NUMBER: _ClassVar[int]
    LAST_WORKED_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    origins: int
    note: str
    terms: str
    work: _containers.RepeatedCompositeFieldContainer[Work]
    failing: _containers.RepeatedCompositeFieldContainer[Failing]
    last_worked: _containers.RepeatedCompositeFieldContainer[LastWorked]
    before: _timestamp_pb2.Timestamp
    def __init__(self, origins: _Optional[int] = ..., note: _Optional[str] = ..., terms: _Optional[str] = ..., work: _Optional[_Iterable[_Union[Work, _Mapping]]] = ..., failing: _Optional[_Iterable[_Union[Failing, _Mapping]]] = ..., last_worked: _Optional[_Iterable[_Union[LastWorked, _Mapping]]] = ..., before: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Work(_message.Message):
    __slots__ = ("ref", "identity", "project", "time", "parent", "asked", "edited", "commits", "program", "status")
    REF_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    ASKED_FIELD_NUMBER: _ClassVar[int]
    EDITED_FIELD_NUMBER: _ClassVar[int]
    COMMITS_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ref: str
    identity: str
    project: str
    time: _timestamp_pb2.Timestamp
    parent: str
    asked: str
    edited: _containers.RepeatedScalarFieldContainer[str]
    commits: _containers.RepeatedCompositeFieldContainer[Committed]
    program: str
    status: str
    def __init__(self, ref: _Optional[str] = ..., identity: _Optional[str] = ..., project: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., parent: _Optional[str] = ..., asked: _Optional[str] = ..., edited: _Optional[_Iterable[str]] = ..., commits: _Optional[_Iterable[_Union[Committed, _Mapping]]] = ..., program: _Optional[str] = ..., status: _Optional[str] = ...) -> None: ...

class Committed(_message.Message):
    __slots__ = ("ref", "time", "hash", "subject")
    REF_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    ref: str
    time: _timestamp_pb2.Timestamp
    hash: str
    subject: str
    def __init__(self, ref: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., hash: _Optional[str] = ..., subject: _Optional[str] = ...) -> None: ...

class Failing(_message.Message):
    __slots__ = ("ref", "project", "time", "text")
    REF_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ref: str
    project: str
    time: _timestamp_pb2.Timestamp
    text: str
    def __init__(self, ref: _Optional[str] = ..., project: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., text: _Optional[str] = ...) -> None: ...

class LastWorked(_message.Message):
    __slots__ = ("project", "time")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    project: str
    time: _timestamp_pb2.Timestamp
    def __init__(self, project: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class RecallReply(_message.Message):
    __slots__ = ("origins", "note", "terms", "notes", "prompts", "recap", "decisions", "changes", "fixes", "traced", "expanded")
    ORIGINS_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    PROMPTS_FIELD_NUMBER: _ClassVar[int]
    RECAP_FIELD_NUMBER: _ClassVar[int]
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    FIXES_FIELD_NUMBER: _ClassVar[int]
    TRACED_FIELD_NUMBER: _ClassVar[int]
    EXPANDED_FIELD_NUMBER: _ClassVar[int]
    origins: int
    note: str
    terms: str
    notes: _containers.RepeatedCompositeFieldContainer[Note]
    prompts: _containers.RepeatedCompositeFieldContainer[Quote]
    recap: Recap
    decisions: _containers.RepeatedCompositeFieldContainer[Decision]
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    fixes: _containers.RepeatedCompositeFieldContainer[Fix]
    traced: bool
    expanded: _containers.RepeatedCompositeFieldContainer[Term]
    def __init__(self, origins: _Optional[int] = ..., note: _Optional[str] = ..., terms: _Optional[str] = ..., notes: _Optional[_Iterable[_Union[Note, _Mapping]]] = ..., prompts: _Optional[_Iterable[_Union[Quote, _Mapping]]] = ..., recap: _Optional[_Union[Recap, _Mapping]] = ..., decisions: _Optional[_Iterable[_Union[Decision, _Mapping]]] = ..., changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ..., fixes: _Optional[_Iterable[_Union[Fix, _Mapping]]] = ..., traced: _Optional[bool] = ..., expanded: _Optional[_Iterable[_Union[Term, _Mapping]]] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("ref", "time", "kind", "text", "path", "status")
    REF_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ref: str
    time: _timestamp_pb2.Timestamp
    kind: str
    text: str
    path: str
    status: str
    def __init__(self, ref: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., kind: _Optional[str] = ..., text: _Optional[str] = ..., path: _Optional[str] = ..., status: _Optional[str] = ...) -> None: ...

class Decision(_message.Message):
    __slots__ = ("ref", "time", "text", "marker", "chosen", "rejected", "ban", "edits", "question", "by_agent", "sentence")
    REF_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    MARKER_FIELD_NUMBER: _ClassVar[int]
    CHOSEN_FIELD_NUMBER: _ClassVar[int]
    REJECTED_FIELD_NUMBER: _ClassVar[int]
    BAN_FIELD_NUMBER: _ClassVar[int]
    EDITS_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    BY_AGENT_FIELD_NUMBER: _ClassVar[int]
    SENTENCE_FIELD_NUMBER: _ClassVar[int]
    ref: str
    time: _timestamp_pb2.Timestamp
    text: str
    marker: str
    chosen: str
    rejected: str
    ban: bool
    edits: _containers.RepeatedCompositeFieldContainer[Step]
    question: str
    by_agent: bool
    sentence: int
    def __init__(self, ref: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., text: _Optional[str] = ..., marker: _Optional[str] = ..., chosen: _Optional[str] = ..., rejected: _Optional[str] = ..., ban: _Optional[bool] = ..., edits: _Optional[_Iterable[_Union[Step, _Mapping]]] = ..., question: _Optional[str] = ..., by_agent: _Optional[bool] = ..., sentence: _Optional[int] = ...) -> None: ...

class Change(_message.Message):
    __slots__ = ("ref", "time", "session_id", "asked", "edits", "decisions", "reason", "lines", "commits")
    REF_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    ASKED_FIELD_NUMBER: _ClassVar[int]
    EDITS_FIELD_NUMBER: _ClassVar[int]
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    LINES_FIELD_NUMBER: _ClassVar[int]
    COMMITS_FIELD_NUMBER: _ClassVar[int]
    ref: str
    time: _timestamp_pb2.Timestamp
    session_id: str
    asked: str
    edits: _containers.RepeatedCompositeFieldContainer[Step]
    decisions: _containers.RepeatedCompositeFieldContainer[Decision]
    reason: str
    lines: _containers.RepeatedScalarFieldContainer[int]
    commits: _containers.RepeatedCompositeFieldContainer[MadeCommit]
    def __init__(self, ref: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., session_id: _Optional[str] = ..., asked: _Optional[str] = ..., edits: _Optional[_Iterable[_Union[Step, _Mapping]]] = ..., decisions: _Optional[_Iterable[_Union[Decision, _Mapping]]] = ..., reason: _Optional[str] = ..., lines: _Optional[_Iterable[int]] = ..., commits: _Optional[_Iterable[_Union[MadeCommit, _Mapping]]] = ...) -> None: ...

class MadeCommit(_message.Message):
    __slots__ = ("commit", "by", "step")
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    commit: int
    by: str
    step: Step
    def __init__(self, commit: _Optional[int] = ..., by: _Optional[str] = ..., step: _Optional[_Union[Step, _Mapping]] = ...) -> None: ...

class Fix(_message.Message):
    __slots__ = ("project", "match", "failed", "error", "steps", "abridged", "passed", "explanation", "at_error")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    MATCH_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    ABRIDGED_FIELD_NUMBER: _ClassVar[int]
    PASSED_FIELD_NUMBER: _ClassVar[int]
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    AT_ERROR_FIELD_NUMBER: _ClassVar[int]
    project: str
    match: str
    failed: Step
    error: str
    steps: _containers.RepeatedCompositeFieldContainer[Step]
    abridged: bool
    passed: Step
    explanation: str
    at_error: str
    def __init__(self, project: _Optional[str] = ..., match: _Optional[str] = ..., failed: _Optional[_Union[Step, _Mapping]] = ..., error: _Optional[str] = ..., steps: _Optional[_Iterable[_Union[Step, _Mapping]]] = ..., abridged: _Optional[bool] = ..., passed: _Optional[_Union[Step, _Mapping]] = ..., explanation: _Optional[str] = ..., at_error: _Optional[str] = ...) -> None: ...

class Note(_message.Message):
    __slots__ = ("ref", "project", "key", "text", "kind", "author", "created", "updated", "forgotten", "superseded")
    REF_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    UPDATED_FIELD_NUMBER: _ClassVar[int]
    FORGOTTEN_FIELD_NUMBER: _ClassVar[int]
    SUPERSEDED_FIELD_NUMBER: _ClassVar[int]
    ref: str
    project: str
    key: str
    text: str
    kind: str
    author: str
    created: _timestamp_pb2.Timestamp
    updated: _timestamp_pb2.Timestamp
    forgotten: bool
    superseded: bool
    def __init__(self, ref: _Optional[str] = ..., project: _Optional[str] = ..., key: _Optional[str] = ..., text: _Optional[str] = ..., kind: _Optional[str] = ..., author: _Optional[str] = ..., created: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., updated: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., forgotten: _Optional[bool] = ..., superseded: _Optional[bool] = ...) -> None: ...

class Quote(_message.Message):
    __slots__ = ("ref", "time", "text")
    REF_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ref: str
    time: _timestamp_pb2.Timestamp
    text: str
    def __init__(self, ref: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., text: _Optional[str] = ...) -> None: ...

class Recap(_message.Message):
    __slots__ = ("ref", "time", "asked", "edited", "failed", "left_open")
    REF_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    ASKED_FIELD_NUMBER: _ClassVar[int]
    EDITED_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    LEFT_OPEN_FIELD_NUMBER: _ClassVar[int]
    ref: str
    time: _timestamp_pb2.Timestamp
    asked: str
    edited: _containers.RepeatedScalarFieldContainer[str]
    failed: _containers.RepeatedScalarFieldContainer[str]
    left_open: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, ref: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., asked: _Optional[str] = ..., edited: _Optional[_Iterable[str]] = ..., failed: _Optional[_Iterable[str]] = ..., left_open: _Optional[_Iterable[str]] = ...) -> None: ...

class Page(_message.Message):
    __slots__ = ("origins", "note", "session", "records", "terms")
    ORIGINS_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    origins: int
    note: str
    session: SessionSummary
    records: _containers.RepeatedCompositeFieldContainer[Record]
    terms: str
    def __init__(self, origins: _Optional[int] = ..., note: _Optional[str] = ..., session: _Optional[_Union[SessionSummary, _Mapping]] = ..., records: _Optional[_Iterable[_Union[Record, _Mapping]]] = ..., terms: _Optional[str] = ...) -> None: ...

class Record(_message.Message):
    __slots__ = ("ref", "identity", "source", "session_id", "session_title", "parent", "cwd", "branch", "commit", "time", "ended", "title", "status", "abandoned", "secrets", "parts", "also_in", "note", "fork_of")
    REF_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    SESSION_TITLE_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    ENDED_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ABANDONED_FIELD_NUMBER: _ClassVar[int]
    SECRETS_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    ALSO_IN_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    FORK_OF_FIELD_NUMBER: _ClassVar[int]
    ref: str
    identity: str
    source: str
    session_id: str
    session_title: str
    parent: str
    cwd: str
    branch: str
    commit: str
    time: _timestamp_pb2.Timestamp
    ended: _timestamp_pb2.Timestamp
    title: str
    status: str
    abandoned: bool
    secrets: int
    parts: _containers.RepeatedCompositeFieldContainer[Part]
    also_in: _containers.RepeatedScalarFieldContainer[str]
    note: NoteFacts
    fork_of: str
    def __init__(self, ref: _Optional[str] = ..., identity: _Optional[str] = ..., source: _Optional[str] = ..., session_id: _Optional[str] = ..., session_title: _Optional[str] = ..., parent: _Optional[str] = ..., cwd: _Optional[str] = ..., branch: _Optional[str] = ..., commit: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., ended: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., title: _Optional[str] = ..., status: _Optional[str] = ..., abandoned: _Optional[bool] = ..., secrets: _Optional[int] = ..., parts: _Optional[_Iterable[_Union[Part, _Mapping]]] = ..., also_in: _Optional[_Iterable[str]] = ..., note: _Optional[_Union[NoteFacts, _Mapping]] = ..., fork_of: _Optional[str] = ...) -> None: ...

class NoteFacts(_message.Message):
    __slots__ = ("key", "kind", "author", "created")
    KEY_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    key: str
    kind: str
    author: str
    created: _timestamp_pb2.Timestamp
    def __init__(self, key: _Optional[str] = ..., kind: _Optional[str] = ..., author: _Optional[str] = ..., created: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Part(_message.Message):
    __slots__ = ("kind", "text", "tool", "path", "status", "exit_code", "duration_ms", "recalled", "first_line", "last_line")
    KIND_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    DURATION_MS_FIELD_NUMBER: _ClassVar[int]
    RECALLED_FIELD_NUMBER: _ClassVar[int]
    FIRST_LINE_FIELD_NUMBER: _ClassVar[int]
    LAST_LINE_FIELD_NUMBER: _ClassVar[int]
    kind: str
    text: str
    tool: str
    path: str
    status: str
    exit_code: int
    duration_ms: int
    recalled: bool
    first_line: int
    last_line: int
    def __init__(self, kind: _Optional[str] = ..., text: _Optional[str] = ..., tool: _Optional[str] = ..., path: _Optional[str] = ..., status: _Optional[str] = ..., exit_code: _Optional[int] = ..., duration_ms: _Optional[int] = ..., recalled: _Optional[bool] = ..., first_line: _Optional[int] = ..., last_line: _Optional[int] = ...) -> None: ...

class PeekReply(_message.Message):
    __slots__ = ("digest", "roster", "disk", "run")
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    ROSTER_FIELD_NUMBER: _ClassVar[int]
    DISK_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    digest: str
    roster: str
    disk: str
    run: str
    def __init__(self, digest: _Optional[str] = ..., roster: _Optional[str] = ..., disk: _Optional[str] = ..., run: _Optional[str] = ...) -> None: ...

class ChangesRequest(_message.Message):
    __slots__ = ("places", "offer_only", "summary")
    PLACES_FIELD_NUMBER: _ClassVar[int]
    OFFER_ONLY_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    places: _containers.RepeatedCompositeFieldContainer[Place]
    offer_only: bool
    summary: str
    def __init__(self, places: _Optional[_Iterable[_Union[Place, _Mapping]]] = ..., offer_only: _Optional[bool] = ..., summary: _Optional[str] = ...) -> None: ...

class Place(_message.Message):
    __slots__ = ("workspace", "cursor")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    cursor: str
    def __init__(self, workspace: _Optional[str] = ..., cursor: _Optional[str] = ...) -> None: ...

class ChangePage(_message.Message):
    __slots__ = ("offer", "records", "annexes", "place", "summary")
    OFFER_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    ANNEXES_FIELD_NUMBER: _ClassVar[int]
    PLACE_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    offer: Offer
    records: _containers.RepeatedCompositeFieldContainer[Record]
    annexes: _containers.RepeatedCompositeFieldContainer[RecordExtras]
    place: Place
    summary: str
    def __init__(self, offer: _Optional[_Union[Offer, _Mapping]] = ..., records: _Optional[_Iterable[_Union[Record, _Mapping]]] = ..., annexes: _Optional[_Iterable[_Union[RecordExtras, _Mapping]]] = ..., place: _Optional[_Union[Place, _Mapping]] = ..., summary: _Optional[str] = ...) -> None: ...

class Offer(_message.Message):
    __slots__ = ("terms", "loans", "more", "day", "partial", "summary", "counter_before", "counter_after")
    TERMS_FIELD_NUMBER: _ClassVar[int]
    LOANS_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    DAY_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    COUNTER_BEFORE_FIELD_NUMBER: _ClassVar[int]
    COUNTER_AFTER_FIELD_NUMBER: _ClassVar[int]
    terms: str
    loans: _containers.RepeatedCompositeFieldContainer[CopiedWorkspace]
    more: bool
    day: _timestamp_pb2.Timestamp
    partial: bool
    summary: str
    counter_before: int
    counter_after: int
    def __init__(self, terms: _Optional[str] = ..., loans: _Optional[_Iterable[_Union[CopiedWorkspace, _Mapping]]] = ..., more: _Optional[bool] = ..., day: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., partial: _Optional[bool] = ..., summary: _Optional[str] = ..., counter_before: _Optional[int] = ..., counter_after: _Optional[int] = ...) -> None: ...

class CopiedWorkspace(_message.Message):
    __slots__ = ("workspace", "name", "project", "expires", "afresh", "erased", "cursor", "keep")
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_FIELD_NUMBER: _ClassVar[int]
    AFRESH_FIELD_NUMBER: _ClassVar[int]
    ERASED_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    workspace: str
    name: str
    project: str
    expires: _timestamp_pb2.Timestamp
    afresh: bool
    erased: _containers.RepeatedScalarFieldContainer[str]
    cursor: str
    keep: bool
    def __init__(self, workspace: _Optional[str] = ..., name: _Optional[str] = ..., project: _Optional[str] = ..., expires: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., afresh: _Optional[bool] = ..., erased: _Optional[_Iterable[str]] = ..., cursor: _Optional[str] = ..., keep: _Optional[bool] = ...) -> None: ...

class RecordExtras(_message.Message):
    __slots__ = ("record", "touched", "aliases", "usage")
    RECORD_FIELD_NUMBER: _ClassVar[int]
    TOUCHED_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    record: str
    touched: _containers.RepeatedScalarFieldContainer[str]
    aliases: _containers.RepeatedScalarFieldContainer[str]
    usage: _containers.RepeatedCompositeFieldContainer[ModelCall]
    def __init__(self, record: _Optional[str] = ..., touched: _Optional[_Iterable[str]] = ..., aliases: _Optional[_Iterable[str]] = ..., usage: _Optional[_Iterable[_Union[ModelCall, _Mapping]]] = ...) -> None: ...

class ModelCall(_message.Message):
    __slots__ = ("call", "model", "time", "input", "output", "cache_read", "cache_write")
    CALL_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    CACHE_READ_FIELD_NUMBER: _ClassVar[int]
    CACHE_WRITE_FIELD_NUMBER: _ClassVar[int]
    call: str
    model: str
    time: _timestamp_pb2.Timestamp
    input: int
    output: int
    cache_read: int
    cache_write: int
    def __init__(self, call: _Optional[str] = ..., model: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., input: _Optional[int] = ..., output: _Optional[int] = ..., cache_read: _Optional[int] = ..., cache_write: _Optional[int] = ...) -> None: ...

class RosterStep(_message.Message):
    __slots__ = ("held", "statements", "answers", "is_mine")
    HELD_FIELD_NUMBER: _ClassVar[int]
    STATEMENTS_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    IS_MINE_FIELD_NUMBER: _ClassVar[int]
    held: _containers.RepeatedScalarFieldContainer[str]
    statements: _containers.RepeatedCompositeFieldContainer[Signed]
    answers: bool
    is_mine: bool
    def __init__(self, held: _Optional[_Iterable[str]] = ..., statements: _Optional[_Iterable[_Union[Signed, _Mapping]]] = ..., answers: _Optional[bool] = ..., is_mine: _Optional[bool] = ...) -> None: ...

class Signed(_message.Message):
    __slots__ = ("body", "signature", "certificate")
    BODY_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    CERTIFICATE_FIELD_NUMBER: _ClassVar[int]
    body: bytes
    signature: bytes
    certificate: bytes
    def __init__(self, body: _Optional[bytes] = ..., signature: _Optional[bytes] = ..., certificate: _Optional[bytes] = ...) -> None: ...

class Frame(_message.Message):
    __slots__ = ("data", "device", "slot")
    DATA_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    SLOT_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    device: str
    slot: str
    def __init__(self, data: _Optional[bytes] = ..., device: _Optional[str] = ..., slot: _Optional[str] = ...) -> None: ...

class PairStep(_message.Message):
    __slots__ = ("certificate", "spake", "proof", "name")
    CERTIFICATE_FIELD_NUMBER: _ClassVar[int]
    SPAKE_FIELD_NUMBER: _ClassVar[int]
    PROOF_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    certificate: bytes
    spake: bytes
    proof: bytes
    name: str
    def __init__(self, certificate: _Optional[bytes] = ..., spake: _Optional[bytes] = ..., proof: _Optional[bytes] = ..., name: _Optional[str] = ...) -> None: ...
