from budgetd.cli.main import main

main()
