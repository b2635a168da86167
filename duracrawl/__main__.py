from duracrawl.cli.main import main

main()
