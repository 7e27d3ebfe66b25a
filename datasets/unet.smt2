; A U-Net with three levels. Each halves the image, and its decoder joins a doubled map to the one that was saved.
(set-logic QF_NIA)
(declare-const x_size0 Int)
(declare-const x_size1 Int)
(declare-const x_size2 Int)
(declare-const x_size3 Int)
(set-info :example-x_size0 2)
(set-info :example-x_size1 3)
(set-info :example-x_size2 64)
(set-info :example-x_size3 96)

(define-fun pool ((n Int)) Int (+ (div (- n 2) 2) 1))
(define-fun level ((n Int)) Bool
  (let ((pooled (pool n)))
    (and (>= pooled 1) (= (* 2 pooled) n))))

(assert (! (> x_size0 0) :named batch))
(assert (! (= x_size1 3) :named channels))
(assert (! (and (level x_size2) (level x_size3)) :named skip1))
(assert (! (and (level (pool x_size2)) (level (pool x_size3))) :named skip2))
(assert (! (and (level (pool (pool x_size2))) (level (pool (pool x_size3)))) :named skip3))

(define-fun output0_size0 () Int x_size0)
(define-fun output0_size1 () Int 2)
(define-fun output0_size2 () Int (* 8 (pool (pool (pool x_size2)))))
(define-fun output0_size3 () Int (* 8 (pool (pool (pool x_size3)))))
