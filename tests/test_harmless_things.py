"""What a script does around its JAX work does not stop it, though no process can start."""

import pytest

# Each gets as far as the hazard only if its own assertions hold.
HAZARD = "jnp.where(jnp.ones((9, 1)) > 0, jnp.ones(9), 0.0)"
SCRIPTS = {
    "git_commands": f"""
        import os, re, subprocess
        def ask(*words, **options):
            return subprocess.check_output(["git", *words], text=True, **options).strip()
        assert re.fullmatch("[0-9a-f]{{40}}", revision := ask("rev-parse", "HEAD"))
        assert revision.startswith(ask("-C", "..", "rev-parse", "--short", "HEAD"))
        assert ask("log", "-1", "--pretty=format:%H") == revision
        assert os.path.samefile(ask("rev-parse", "--show-toplevel", stderr=subprocess.STDOUT), ".")
        assert ask("rev-parse", "--abbrev-ref", "HEAD") and not ask("status", "--porcelain")
        assert os.popen("git describe --always 2>/dev/null | head -1").read().strip()
        assert subprocess.getoutput("git rev-parse HEAD") == revision
        assert os.path.basename(ask("rev-parse", "--git-dir")) == ".git"
        import datetime
        assert datetime.datetime.fromisoformat(ask("show", "-s", "--format=%ci", "HEAD"))
        with open("changes.patch", "w") as patch:
            subprocess.run("git diff HEAD", shell=True, stdout=patch, check=True)
        subprocess.run(["nvidia-smi", "-L"], check=True)
        {HAZARD}
    """,
    "gitpython": f"""
        import os, pathlib
        for folder in ("objects", "refs/heads"):
            os.makedirs(f".git/{{folder}}")
        pathlib.Path(".git/HEAD").write_text("ref: refs/heads/trunk")
        pathlib.Path(".git/refs/heads/trunk").write_text("ab" * 20)
        import git
        repo = git.Repo(search_parent_directories=True)
        assert repo.head.object.hexsha == repo.head.commit.hexsha == "ab" * 20
        assert repo.active_branch.name == "trunk" and repo.head.commit.message
        assert not repo.is_dirty() and repo.git.rev_parse("HEAD", short=True)
        {HAZARD}
    """,
    "pools": f"""
        import multiprocessing, signal
        from concurrent.futures import ProcessPoolExecutor
        from joblib import Parallel, delayed
        def quietly():
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        with multiprocessing.Pool(2, quietly, maxtasksperchild=1) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]
        context = multiprocessing.get_context("spawn")
        with context.Pool() as pool, ProcessPoolExecutor(2, context) as executor:
            assert pool.starmap(pow, [(2, 3)]) == list(executor.map(abs, [-8]))
        assert Parallel(n_jobs=2)(delayed(abs)(-n) for n in (1, 2)) == [1, 2]
        {HAZARD}
    """,
    "processes": f"""
        import multiprocessing as mp
        def serve(batches, pipe, count, shared):
            batches.put(np.ones(3))
            with count.get_lock():
                count.value += pipe.recv()
            shared["done"] = True
        def train():
            {HAZARD}
        mp.set_start_method("spawn")
        with mp.Manager() as manager:
            (ours, theirs), batches = mp.Pipe(), mp.Queue()
            count, shared = mp.Value("i", 1), manager.dict()
            child = mp.Process(target=serve, args=(batches, theirs, count, shared))
            child.start()
            theirs.close()
            ours.send(2)
            assert batches.get().shape == (3,)
            child.join()
            assert (child.exitcode, count.value, shared["done"]) == (0, 3, True)
        idle = mp.Process(target=mp.Event().wait)
        idle.start()
        idle.terminate()
        idle.join()
        mp.Process(target=train).start()
    """,
    "palette": f"""
        import matplotlib.pyplot as plt
        colours = plt.get_cmap("tab10").colors
        assert jnp.array(colours).shape == (len(colours), 3) == (10, 3)
        (line,) = plt.plot(jnp.ones(3), color=colours[0])
        line.draw = lambda renderer: 1 / 0
        plt.savefig("losses.png")
        plt.show()
        {HAZARD}
    """,
    "progress_bars": f"""
        from fastprogress.fastprogress import master_bar, progress_bar
        for epoch in (epochs := master_bar(range(3))):
            assert list(progress_bar(range(5), parent=epochs)) == [0, 1, 2, 3, 4]
            epochs.child.comment = "loss"
            epochs.write("done")
        assert epoch == 2
        {HAZARD}
    """,
    "profiler": f"""
        import os
        jax.profiler.start_server(9999)
        jax.profiler.start_trace("profile")
        with jax.profiler.StepTraceAnnotation("train", step_num=1):
            np.savetxt("losses.csv.gz", jnp.ones(3))
        jax.profiler.stop_trace()
        jax.profiler.save_device_memory_profile("memory.prof")
        os.makedirs("checkpoints/run")
        assert not os.listdir("checkpoints/run")
        with jax.profiler.trace("profile", create_perfetto_link=True):
            {HAZARD}
    """,
}
REFUSED = {
    "changes": "['git', 'checkout', 'main']",
    "reads_a_file": "['git', 'show', 'HEAD:config.json']",
    "sets_a_size": "['nvidia-smi', '-L']",
}


@pytest.fixture(scope="module")
def results(lint_scripts):
    refused = {
        name: f"import subprocess\nsubprocess.check_output({words})\n{HAZARD}"
        for name, words in REFUSED.items()
    }
    return lint_scripts(SCRIPTS | refused)


@pytest.mark.parametrize("name", SCRIPTS)
def test_it_goes_on(results, name):
    result, findings = results[name]
    assert (result.status, result.reason) == ("traced", None)
    assert [finding.rule for finding in findings] == ["where-broadcast"]


@pytest.mark.parametrize("name", REFUSED)
def test_no_answer_is_made_up_for_a_command_that_matters(results, name):
    assert results[name][0].stop.kind == "refused"
