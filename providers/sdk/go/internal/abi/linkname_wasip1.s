// Lets this package declare a function without a body.
