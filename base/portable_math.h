// Functions of real numbers that give the same bits everywhere. The C library's do not: they differ
// in their last bits between its versions, and between processors. These use only arithmetic whose
// rounding IEEE 754 fixes, and are within a few units of the last place.
#pragma once

namespace lockstep::portable {

double Exp(double x);
double Log(double x);

// A whole exponent takes only multiplications. With any other, `base` must not be negative.
double Pow(double base, double exponent);

// These are that accurate for angles of up to a million radians.
double Sin(double angle);
double Cos(double angle);

}  // namespace lockstep::portable
