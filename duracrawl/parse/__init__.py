"""The third step of the loop: from responses to titles, text and links. It begins in `step`."""
