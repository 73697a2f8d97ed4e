"""The issuer's state machine. No I/O, no clock.

A command is a value that is called with a `Book`, as in `budgetd.ledger`.

All of it guards one number, the *exposure*: a bound on what a person will have spent in a
period once every token granted so far has ended. A grant must fit between the exposure and the
ceiling, and raises the exposure by its whole amount. Only proof lowers it: a usage reading, or
a relayed token that carries less than was allocated.

An allocation's life:

    Allocate ──▶ live ──exp, or a recorded revocation──▶ ended ──a later reading──▶ settled
"""
