"""The text of Word, PowerPoint and Excel files. Each becomes HTML, which is then written as any page is."""
