"""The second step of the loop: request a batch's URLs and archive the responses. It begins in `step`."""
