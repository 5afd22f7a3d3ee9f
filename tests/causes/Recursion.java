// Fibonacci numbers are computed again and again.
// Cause: compute Recursion.fib
public class Recursion {
    static long fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    static long loop(int n) {
        long a = 0, b = 1;
        for (; n > 0; n--) {
            b += a;
            a = b - a;
        }
        return a;
    }

    public static void main(String[] args) {
        System.out.println(args.length > 0 ? loop(43) : fib(43));
    }
}
