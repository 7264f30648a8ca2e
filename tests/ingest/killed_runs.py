"""Kill an ingest twenty times, and check the catalog after each: killed_runs.py DB FOLDER.

Each run is a fork of this process, so the kills land in its work and not in its imports.
"""

import multiprocessing
import random
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from datasette_cbir import plugins
from datasette_cbir.ingest import describe, ingest, run
from tests.ingest.support import Database

KILLS = 20
PARTS = ("", "_cbir", "_cbir_files", "_cbir_thumbnails", "_cbir_palette")


def work(db, folder, working):
    def progress(stage, done, total):
        if done:
            working.send(done)

    executor = ThreadPoolExecutor(2)
    options = {"with_features": ["lbg"], "prune": True, "workers": 2}
    ingest(db, folder, executor=executor, progress=progress, **options)
    time.sleep(60)


def main(db, folder):
    describe.warm_up([f for f in plugins.features().values() if f.describe], {})
    run.COMMIT_PICTURES = 3
    context, chance = multiprocessing.get_context("fork"), random.Random(0)
    for kill in range(KILLS):
        progress, working = context.Pipe()
        child = context.Process(target=work, args=(db, folder, working))
        child.start()
        if kill >= KILLS // 2:  # The first half fall among the steps before describing.
            progress.poll(10)
        time.sleep(chance.uniform(0, 0.03 if kill >= KILLS // 2 else 0.015 * kill))
        child.kill()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        catalog = Database(db)
        assert catalog.values("pragma integrity_check") == ["ok"]
        ids = [catalog.values(f"select distinct id from images{p} order by 1") for p in PARTS]
        assert all(keys == ids[0] for keys in ids)


if __name__ == "__main__":
    main(*sys.argv[1:])
