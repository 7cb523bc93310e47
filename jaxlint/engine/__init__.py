"""From paths to a report. This file stays empty, so that a cached answer imports little."""
