"""Errors of many toolchains, mended once and met again in another project."""

# ruff: noqa: E501

from typing import NamedTuple

from memspace.node.system.running import caught_up
from support.hooking import hook


class Case(NamedTuple):
    command: str
    output: str
    """`DIR`, `NUM` and `TIME` differ each time."""
    fix: str
    """`edit PATH OLD NEW`, `instead COMMAND`, or a command to run first."""
    alike: tuple[str, str] | None = None
    """A replacement that gives it another cause."""


PY = 'Traceback (most recent call last):\n  File "DIR/app/main.py", line NUM, in <module>\n    go()\n'
JS = "\n    at load (DIR/src/index.js:NUM:7)\n    at run (node:internal/main:NUM:3)\n\nNode.js v22.3.0"
MAKE = "\nmake: *** [Makefile:NUM: all] Error 1"
CASES = [
    Case("./build.sh", "error: widget cache is stale (E4021)", "./build.sh --refresh-widgets", ("E4021", "E4022")),
    Case("./build.sh", "error: gadget cache is stale (E17)", "instead ./build.sh --no-cache", ("E17", "E18")),
    Case("sh build.sh", "[TIME] ERROR: sprocket index is out of date", "make reindex", ("sprocket", "cog")),
    Case("make", f"error: flange table is stale{MAKE}", "make clean", ("flange", "bolt")),
    Case("make test", f"error: fixtures are outdated (E88){MAKE}", "make fixtures"),
    Case("./check.sh", "FATAL: lockfile drift detected", "python tools/relock.py"),
    Case("./deploy.sh", "frobnicator not initialised", "./frob init"),
    Case("./gen.sh", "E7731: schema drift", "rm -rf .schema-cache", ("7731", "7732")),
    Case("./run.sh", "./run.sh: line NUM: QUAY_REGION: unbound variable", "export QUAY_REGION=eu", ("QUAY", "DOCK")),
    Case("./run.sh", "./run.sh: line NUM: yq: command not found", "brew install yq", ("yq", "xq")),
    Case("./ship.sh", "bash: ./ship.sh: Permission denied", "chmod +x ship.sh", ("ship", "sail")),
    Case("./pack.sh", "env: bash\\r: No such file or directory", "dos2unix pack.sh"),
    Case("python app/main.py", f"{PY}KeyError: 'DATABASE_URL'", "instead DATABASE_URL=sqlite:// python app/main.py", ("DATABASE", "REDIS")),
    Case("python app/main.py", f"{PY}ModuleNotFoundError: No module named 'yaml'", "pip install pyyaml", ("yaml", "toml")),
    Case("python app/main.py", f"{PY}ModuleNotFoundError: No module named 'google.protobuf'", "uv add protobuf", ("protobuf", "cloud")),
    Case("python app/main.py", f"{PY}ImportError: libGL.so.1: cannot open shared object file: No such file or directory", "apt-get install -y libgl1", ("libGL", "libSM")),
    Case("python app/main.py", f"{PY}AttributeError: module 'numpy' has no attribute 'float'", "edit app/main.py np.float np.float64", ("'float'", "'bool'")),
    Case("python app/main.py", f"{PY}TypeError: Client.__init__() got an unexpected keyword argument 'proxies'", "pip install httpx==0.27.2", ("proxies", "verify")),
    Case("python app/main.py", f"{PY}AssertionError: Torch not compiled with CUDA enabled", "pip install torch+cu121"),
    Case("python app/main.py", f"{PY}UnicodeDecodeError: 'ascii' codec can't decode byte 0xc3 in position NUM: ordinal not in range(128)", "export PYTHONUTF8=1"),
    Case("pytest -q", "E   sqlalchemy.exc.OperationalError: no such table: berths\nDIR/db.py:NUM: OperationalError\nFAILED tests/test_db.py::test_list\n1 failed, NUM passed in 0.3s", "alembic upgrade head", ("berths", "ships")),
    Case("pytest -q", "E       fixture 'mocker' not found\nDIR/tests/test_a.py:NUM\nERROR tests/test_a.py::test_a\nNUM passed, 1 error in 0.2s", "pip install pytest-mock", ("mocker", "client")),
    Case("pytest --cov", "ERROR: usage: pytest [options] [file_or_dir] [...]\npytest: error: unrecognized arguments: --cov\n  inifile: DIR/pyproject.toml\n  rootdir: DIR", "pip install pytest-cov", ("--cov", "--timeout")),
    Case("pytest", "E   RuntimeError: TIDE_MODE is not set\nFAILED tests/test_a.py::test_a\n1 failed in 0.1s", "instead TIDE_MODE=test pytest", ("TIDE", "MOON")),
    Case("npm run build", f"Error: error:0308010C:digital envelope routines::unsupported{JS}", "instead NODE_OPTIONS=--openssl-legacy-provider npm run build"),
    Case("npm run build", "<--- Last few GCs --->\nFATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory\n 1: 0xbNUM node::Abort()", "export NODE_OPTIONS=--max-old-space-size=8192"),
    Case("npm start", f"Error: listen EADDRINUSE: address already in use :::3000{JS}", "npx kill-port 3000", ("3000", "8080")),
    Case("npm install", 'npm error code ERESOLVE\nnpm error ERESOLVE unable to resolve dependency tree\nnpm error Could not resolve dependency:\nnpm error peer react@"^17" from swiper@6.1.0\nnpm error A complete log of this run can be found in: DIR/NUM.log', "instead npm install --legacy-peer-deps"),
    Case("npx tsc", "src/a.ts(NUM,21): error TS7016: Could not find a declaration file for module 'lodash'.", "npm i -D @types/lodash", ("lodash", "express")),
    Case("node src/index.js", f"SyntaxError: Cannot use import statement outside a module{JS}", 'edit package.json "commonjs" "module"'),
    Case("node src/index.js", f"Error: Cannot find module '@acme/ui'{JS}", "pnpm --filter @acme/ui build", ("/ui", "/db")),
    Case("node src/index.js", f"Error: Cannot find module 'lodash/fp'{JS}", "npm i lodash", ("lodash/fp", "ramda/es")),
    Case("npm test", "FAIL src/a.test.js\n  ● renders\n\n    ReferenceError: document is not defined\n      at Object.<anonymous> (src/a.test.js:NUM:3)\nTests:       1 failed, NUM total", "edit jest.config.js node jsdom", ("document", "fetch")),
    Case("cargo build", "error: failed to run custom build command for `openssl-sys v0.9.NUM`\n\nCaused by:\n  process didn't exit successfully: `DIR/target/debug/build/x/build-script-main` (exit status: 101)\n  Could not find directory of OpenSSL installation", "apt install libssl-dev", ("openssl-sys", "alsa-sys")),
    Case("cargo build", "error[E0432]: unresolved import `serde_json`\n --> src/main.rs:NUM:5\nerror: could not compile `quay` due to 1 previous error", "cargo add serde_json", ("serde_json", "anyhow")),
    Case("cargo build", "error[E0554]: `#![feature]` may not be used on the stable release channel\n --> src/lib.rs:NUM:1", "instead cargo +nightly build"),
    Case("make", f"/usr/bin/ld: /tmp/ccNUMx.o: in function `main':\ntide.c:(.text+0xNUM): undefined reference to `sqrt'\ncollect2: error: ld returned 1 exit status{MAKE}", "edit Makefile LIBS= LIBS=-lm", ("sqrt", "pthread_create")),
    Case("make", "Makefile:NUM: *** missing separator.  Stop.", "edit Makefile spaces tabs"),
    Case("make", f"src/z.c:NUM:10: fatal error: zlib.h: No such file or directory\ncompilation terminated.{MAKE}", "apt install zlib1g-dev", ("zlib", "png")),
    Case("cmake -B out", "CMake Error at CMakeLists.txt:NUM (find_package):\n  Could NOT find Boost (missing: Boost_INCLUDE_DIR)\n-- Configuring incomplete, errors occurred!", "apt install libboost-dev", ("Boost", "Curses")),
    Case("mvn package", "[INFO] BUILD FAILURE\n[INFO] Finished at: TIME\n[ERROR] Failed to execute goal org.apache.maven.plugins:maven-compiler-plugin:3.11.0:compile (default-compile) on project quay: Fatal error compiling: error: invalid target release: 21 -> [Help 1]", "export JAVA_HOME=/opt/jdk21"),
    Case("./gradlew build", "FAILURE: Build failed with an exception.\n\n* What went wrong:\nSDK location not found. Define a valid SDK location with an ANDROID_HOME environment variable\n\nBUILD FAILED in NUMs", "instead ANDROID_HOME=/opt/sdk ./gradlew build"),
    Case("java -jar a.jar", 'Exception in thread "main" java.lang.ClassNotFoundException: org.postgresql.Driver\n\tat Main.main(Main.java:NUM)', "edit pom.xml provided runtime", ("org.postgresql", "org.h2")),
    Case("docker run quay", "exec /usr/bin/quay: exec format error", "instead docker run --platform linux/amd64 quay"),
    Case("docker build .", "#NUM ERROR: failed to copy: write DIR/layer: no space left on device\nERROR: failed to solve: no space left on device", "docker system prune -f"),
    Case("psql -f seed.sql", 'psql: error: connection to server on socket "/tmp/.s.PGSQL.5432" failed: FATAL:  role "quay" does not exist', "createuser quay", ('"quay"', '"dock"')),
    Case("psql -f seed.sql", 'psql:seed.sql:NUM: ERROR:  type "vector" does not exist', "psql -c 'CREATE EXTENSION vector'", ("vector", "citext")),
    Case("git push", "fatal: The current branch tide-NUM has no upstream branch.", "instead git push -u origin HEAD"),
    Case("git push", " ! [rejected]        main -> main (fetch first)\nerror: failed to push some refs to 'DIR/o.git'\nhint: Updates were rejected", "git pull --rebase"),
    Case("git commit -m x", "fatal: Unable to create 'DIR/.git/index.lock': File exists.", "rm .git/index.lock"),
    Case("git status", "fatal: detected dubious ownership in repository at 'DIR'", "git config --global --add safe.directory '*'"),
    Case("terraform plan", "│ Error: Inconsistent dependency lock file\n│ \n│ The following dependency selections are inconsistent\n╵", "terraform init -upgrade"),
    Case("./sync.sh", "error: manifest expected version 3 but got 2", "./tools/migrate-manifest"),
    Case("./lint.sh", "error: GIZMO_HOME is not set", "instead GIZMO_HOME=/opt/gizmo ./lint.sh", ("GIZMO", "GADGET")),
    Case("./build.sh", "error: E5150", "edit build.cfg mode=old mode=new", ("5150", "5151")),
    Case("docker ps", "Cannot connect to the Docker daemon at unix://DIR/d.sock. Is the docker daemon running?", "colima start"),
    Case("cat a.json | jq .name", "bash: line 1: jq: command not found", "apt install jq", ("jq", "fx")),
    Case("node a.js", f"SyntaxError: Unexpected token '??='{JS}", "nvm use 22"),
    Case("npm run build", "> quay@1.0.0 build\n> node build.js\n\nerror: sprite sheet is stale (E4031)", "npm run build:sprites"),
    Case("python build.py", "error: shader cache is stale (code 41)", "python build.py --clear-cache", ("41", "42")),
    Case("python build.py", "Building...\nerror: atlas cache is stale (E4041)\nbuild failed after NUM steps", "python tools/atlas.py"),
    Case("./build.sh", "compiling DIR/a\nerror: glyph cache is stale (E4051)", "./scripts/rebuild-glyphs.sh"),
    Case("make build", f"error: tile cache is stale (E4061){MAKE}", "instead make build FRESH=1"),
    Case("make build", f"error: mesh cache is stale (E4071){MAKE}", "instead rm -rf .cache && make build"),
    Case("./test.sh", "error: licence server rejected the seat", "echo SEAT=2 >> .env"),
    Case("./test.sh", "DIR/t/run.sh:NUM: error: quota table is locked by pid 4NUM", "./bin/quotactl release"),
    Case("go test ./...", "go: updates to go.mod needed; to update it:\n\tgo mod tidy", "go mod tidy"),
    Case("bundle exec rspec", "Migrations are pending. To resolve this issue, run:\n  bin/rails db:migrate\nYou have NUM pending migrations", "bin/rails db:migrate"),
    Case("./up.sh", "dial tcp 10.0.0.12:5432: connect: connection refused", "docker compose up -d db", ("5432", "6379")),
    Case("curl -f localhost:8123/x", "curl: (7) Failed to connect to localhost port 8123 after NUM ms: Connection refused", "docker start api", ("8123", "9000")),
    Case("python run.py","error: rotor table missing","python manage.py loaddata rotors"),
    Case("python run.py",PY+"RuntimeError: harbour lease has lapsed","python tools/renew.py"),
    Case("./build.sh","ERROR unexpected token in DIR/grommet.lock","rm grommet.lock"),
    Case("gh pr create","To get started with GitHub CLI, please run:  gh auth login","gh auth login"),
]  # fmt: skip


def printed(text, folder, number):
    return (
        text.replace("DIR/", f"{folder}/")
        .replace("'DIR'", f"'{folder}'")
        .replace(": DIR", f": {folder}")
        .replace("NUM", number)
        .replace("TIME", f"2026-03-{number} 10:{number}:07")
    )


def mend(work, case):
    """Returns what a push must hold."""
    work.prompt("get it to work").command(case.command, printed(case.output, "/home/a/x", "12"), 1)
    work.command("ls", "README.md")
    kind, _, rest = case.fix.partition(" ")
    if kind == "edit":
        work.edit(*rest.split())
    elif kind != "instead":
        work.command(case.fix, "done")
    work.command(rest if kind == "instead" else case.command, "done").reply("It works.").save()
    return {"edit": rest.split()[-1].strip('"') if rest else "", "instead": rest}.get(
        kind, case.fix
    )


def test_a_repeat_gets_its_fix_and_a_look_alike_nothing(network):
    desk = network.machine("desk")
    wanted = [mend(desk.transcript(f"work{n % 3}"), case) for n, case in enumerate(CASES)]
    desk.sync()

    def told(command, output):
        failed = {"hook_event_name": "PostToolUseFailure", "tool_input": {"command": command}}
        failed["error"] = f"Exit code 1\n{printed(output, '/Users/b/code/y', '27')}"
        return hook(desk, failed, "opencode", session="")

    wrong = []
    with caught_up(desk.home):
        for case, fix in zip(CASES, wanted, strict=True):
            if fix not in (text := told(case.command, case.output)):
                wrong.append(f"missed {case.fix} {text[140:]}")
            if case.alike and told(case.command, case.output.replace(*case.alike)):
                wrong.append(f"pushed for {case.alike}")
    assert not wrong, "\n".join(wrong)
