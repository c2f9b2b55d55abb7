"""Getting runs in and out: uploads, live traces, outcomes and downloads."""
