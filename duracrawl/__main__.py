from duracrawl.cli.entry import main

main()
