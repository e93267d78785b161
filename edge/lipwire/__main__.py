from lipwire.cli.main import main

main()
