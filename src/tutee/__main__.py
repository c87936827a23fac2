from tutee.cli import main

main()
