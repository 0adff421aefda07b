from syco.cli import main

main(prog_name="syco")
