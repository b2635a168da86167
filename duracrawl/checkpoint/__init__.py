"""The first step of the loop: commit finished batches and lease the next. It begins in `step`."""
