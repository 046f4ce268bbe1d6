from simlayer.learn.new_world import Made as Made
from simlayer.learn.new_world import new_world as new_world
