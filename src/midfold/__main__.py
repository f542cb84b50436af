from midfold.cli.main import main

main()
