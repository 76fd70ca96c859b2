from ballpass.cli import main

main()
